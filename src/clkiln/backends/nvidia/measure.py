"""Figures from a cubin and from ptxas's report, and occupancy as the driver has it."""

import math
import re
import struct
from collections.abc import Iterator

from clkiln.backends.nvidia.steps import USAGE
from clkiln.backends.nvidia.targets import Generation, generation
from clkiln.compiler.formats.elf import open_elf
from clkiln.compiler.resources import (
    GROUPS,
    LOCAL_MEMORY,
    REGISTERS,
    ComputeUnit,
    Measured,
    Resources,
    round_up,
)
from clkiln.compiler.work import Work

_WARP, _REGISTER_UNIT, _REGISTER_FILE, _MAX_THREADS = 32, 256, 64 * 1024, 1024
_RESERVED_SHARED, _MAX_SHARED = 1024, 48 * 1024
# The attributes in .nv.info sections.
_MAX_THREADS_ATTRIBUTE, _FRAME_SIZE, _STACK_SIZE, _REGISTER_COUNT = 0x05, 0x11, 0x12, 0x2F
_SIZED_FORMAT = 4
_SPILLS = re.compile(r"(\d+) bytes spill stores, (\d+) bytes spill loads")


def compute_unit(row: Generation, registers: int, shared: int, threads: int) -> ComputeUnit:
    own, since_ampere = row.multiprocessor, row.capability >= 80
    per_warp = round_up(max(registers, 1) * _WARP, _REGISTER_UNIT)
    # Each warp's registers must lie in one partition of the multiprocessor.
    resident_warps = _REGISTER_FILE // own.partitions // per_warp * own.partitions
    reserved, granule = (_RESERVED_SHARED, 128) if since_ampere else (0, 256)

    def group_limits(warps: int, local_memory: int) -> dict[str, int]:
        fits = per_warp * round_up(warps, 4) <= own.block_registers
        limits = {REGISTERS: resident_warps // warps if fits else 0, GROUPS: own.blocks}
        asked = shared + local_memory
        if needed := round_up(asked + reserved, granule):
            limits[LOCAL_MEMORY] = own.shared_kib * 1024 // needed if asked <= _MAX_SHARED else 0
        return limits

    return ComputeUnit(_WARP, own.warps, threads, group_limits)


def measure(work: Work, image: bytes) -> dict[str, Measured]:
    """Each kernel's figures. Spills come from ptxas's report, since a cubin omits them."""
    row = generation(work.target)
    sections = {s.name: s for s in open_elf(image).iter_sections()}
    names = [symbol.name for symbol in sections[".symtab"].iter_symbols()]
    figures: dict[str, dict[int, int]] = {}
    for attribute, data in _attributes(sections[".nv.info"].data()):
        if attribute in (_FRAME_SIZE, _STACK_SIZE, _REGISTER_COUNT):
            symbol, value = struct.unpack("<II", data)
            figures.setdefault(names[symbol], {})[attribute] = value
    spills = _spills(work.stage(USAGE).decode(errors="replace")) if work.reaches(USAGE) else {}
    found = {}
    for name, own in figures.items():
        if f".nv.constant0.{name}" not in sections:
            continue
        shared = (
            sections[f".nv.shared.{name}"]["sh_size"] if f".nv.shared.{name}" in sections else 0
        )
        # From Hopper on, the section also covers the part that the system keeps.
        if row.capability >= 90 and shared >= _RESERVED_SHARED:
            shared -= _RESERVED_SHARED
        stack = own.get(_STACK_SIZE, own[_FRAME_SIZE])
        details = {
            "registers": own[_REGISTER_COUNT],
            "stack_frame": own[_FRAME_SIZE],
            "smem": shared,
        }
        details |= spills.get(name, {} if stack else {"spill_stores": 0, "spill_loads": 0})
        resources = Resources(
            registers=own[_REGISTER_COUNT],
            spills=-(-details["spill_stores"] // 4) if "spill_stores" in details else None,
            private_memory=stack,
            local_memory=shared,
            code_size=sections[f".text.{name}"]["sh_size"],
            wave_size=_WARP,
            details=details,
        )
        bound = dict(_attributes(sections[f".nv.info.{name}"].data())).get(_MAX_THREADS_ATTRIBUTE)
        threads = math.prod(struct.unpack("<III", bound)) if bound else _MAX_THREADS
        found[name] = Measured(resources, compute_unit(row, own[_REGISTER_COUNT], shared, threads))
    return found


def _attributes(section: bytes) -> Iterator[tuple[int, bytes]]:
    """The attributes that carry data. A record is a format, a code, and a value or a size."""
    at = 0
    while at < len(section):
        form, attribute, value = struct.unpack_from("<BBH", section, at)
        at += 4
        if form == _SIZED_FORMAT:
            yield attribute, section[at : at + value]
            at += value


def _spills(log: str) -> dict[str, dict[str, int]]:
    """Each kernel's spilled bytes, with those of the functions that ptxas compiled for it."""
    found = {}
    for part in log.split("Compiling entry function '")[1:]:
        counts = [(int(stores), int(loads)) for stores, loads in _SPILLS.findall(part)]
        stores, loads = map(sum, zip(*counts, strict=True))
        found[part.partition("'")[0]] = {"spill_stores": stores, "spill_loads": loads}
    return found
