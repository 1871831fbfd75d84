"""Reads an AMD code object: its metadata note, symbols, descriptors and data."""

import re
import struct
from dataclasses import dataclass
from typing import Any

from clkiln.backends.amd.note import metadata
from clkiln.backends.amd.targets import Processor
from clkiln.bundle.model import Argument, Kernel
from clkiln.compiler.formats.elf import WRITABLE, open_elf

_KINDS = {"by_value": "value", "global_buffer": "pointer", "dynamic_shared_pointer": "pointer"}
_DATA_SECTIONS = (".rodata", ".data.rel.ro", ".data", ".bss")
_DESCRIPTOR = struct.Struct("<II36xIIIH")  # two sizes, RSRC3, RSRC1, RSRC2 and the properties
_WAVE32, _WORK_GROUP_PROCESSOR = 1 << 10, 1 << 29
_ALL_SCALARS = 106


@dataclass(frozen=True)
class Symbol:
    name: str
    address: int
    size: int
    section: str
    is_function: bool
    is_global: bool


@dataclass(frozen=True)
class Section:
    name: str
    address: int
    size: int
    alignment: int
    writable: bool
    data: bytes  # empty when the file holds none


@dataclass(frozen=True)
class Allocation:
    """What a kernel's descriptor has the GPU set aside for each wave."""

    vectors: int
    scalars: int
    user_scalars: int  # those that the launch fills before the work-group's ids
    accumulator_offset: int  # 0 where the accumulators are not among the vectors
    local_memory: int
    private_memory: int
    wave_size: int
    spans_two_units: bool  # whether a work-group gets a whole work-group processor


def symbols(code_object: bytes) -> list[Symbol]:
    """The symbols that the object defines in a section."""
    elf = open_elf(code_object)
    sections = [section.name for section in elf.iter_sections()]
    return [
        Symbol(
            symbol.name,
            symbol["st_value"],
            symbol["st_size"],
            sections[symbol["st_shndx"]],
            symbol["st_info"]["type"] == "STT_FUNC",
            symbol["st_info"]["bind"] != "STB_LOCAL",
        )
        for table in elf.iter_sections("SHT_SYMTAB")
        for symbol in table.iter_symbols()
        if isinstance(symbol["st_shndx"], int)
    ]


def data_sections(code_object: bytes) -> list[Section]:
    return [
        Section(
            section.name,
            section["sh_addr"],
            section["sh_size"],
            section["sh_addralign"],
            bool(section["sh_flags"] & WRITABLE),
            b"" if section["sh_type"] == "SHT_NOBITS" else section.data(),
        )
        for section in open_elf(code_object).iter_sections()
        if section.name in _DATA_SECTIONS
    ]


def pointers(code_object: bytes) -> dict[int, int]:
    """The addresses that the loader writes into data, by where it writes them."""
    elf = open_elf(code_object)
    return {
        row["r_offset"]: row["r_addend"]
        + elf.get_section(table["sh_link"]).get_symbol(row["r_info_sym"])["st_value"]
        for table in elf.iter_sections("SHT_RELA")
        for row in table.iter_relocations()
    }


def allocations(code_object: bytes, processor: Processor) -> dict[str, Allocation]:
    sections = {section.name: section for section in data_sections(code_object)}
    simd, found = processor.simd, {}
    for symbol in symbols(code_object):
        if symbol.name.endswith(".kd") and (section := sections.get(symbol.section)):
            at = symbol.address - section.address
            local, private, third, first, second, properties = _DESCRIPTOR.unpack_from(
                section.data, at
            )
            is_rdna, wave_size = simd.wave_size == 32, 32 if properties & _WAVE32 else 64
            unit = 8 if wave_size == 32 or simd.holds_accumulators else 4
            found[symbol.name.removesuffix(".kd")] = Allocation(
                vectors=((first & 63) + 1) * unit,
                scalars=_ALL_SCALARS if is_rdna else ((first >> 6 & 15) + 1) * 8,
                user_scalars=second >> 1 & 31,
                accumulator_offset=((third & 63) + 1) * 4 if simd.holds_accumulators else 0,
                local_memory=local,
                private_memory=private,
                wave_size=wave_size,
                spans_two_units=is_rdna and bool(first & _WORK_GROUP_PROCESSOR),
            )
    return found


def kernel_notes(code_object: bytes) -> list[dict[str, Any]]:
    return list(metadata(code_object).get("amdhsa.kernels", []))


def spills(code_object: bytes) -> int:
    """Of all kernels. Most objects have none, and are not parsed."""
    if not re.search(rb"gpr_spill_count[^\0]", code_object):
        return 0
    keys = ".vgpr_spill_count", ".sgpr_spill_count"
    return sum(note.get(key, 0) for note in kernel_notes(code_object) for key in keys)


def without_hints(code_object: bytes) -> bytes:
    """Renames their keys in place. The runtime still tells of a required size, which it needs."""
    for key in (b"\xb4.workgroup_size_hint", b"\xae.vec_type_hint"):  # as MessagePack has them
        code_object = code_object.replace(key, key.replace(b"hint", b"none"))
    return code_object


def kernels(code_object: bytes) -> list[Kernel]:
    return [
        Kernel(
            note[".name"],
            tuple(
                _argument(row)
                for row in note.get(".args", ())
                if not row[".value_kind"].startswith("hidden_")
            ),
            tuple(size) if (size := note.get(".reqd_workgroup_size")) else None,
        )
        for note in kernel_notes(code_object)
    ]


def _argument(row: dict[str, Any]) -> Argument:
    kind = _KINDS.get(row[".value_kind"], row[".value_kind"])
    qualifiers = [name for name in ("const", "restrict", "volatile") if row.get(f".is_{name}")]
    return Argument(
        name=row.get(".name", ""),
        type_name=row.get(".type_name", ""),
        kind=kind,
        address_space=row.get(".address_space", "global" if kind == "image" else "private"),
        access=row.get(".access", "none"),
        qualifiers=" ".join(qualifiers),
        size=row[".size"] if kind == "value" else 0,
    )
