"""Reads ELF: AMD's code objects, cubins, Intel's zebins, and what CPU runtimes compile."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from elftools.elf.sections import NoteSection, SymbolTableSection

from clkiln.analysis.audit.evidence import Evidence, Kind, inside, terminated_strings
from clkiln.analysis.audit.text import read_ptx
from clkiln.compiler.formats.elf import LOADED, open_elf

_AMD_METADATA = "32"
_INTEL_PLACEHOLDER = "Intel_Symbol_Table_Void_Program"
_DEBUG_SECTION = re.compile(r"\.(nv_|z)?debug_(?!frame)")  # frames hold no name or line
_DEBUG_STRINGS = re.compile(r"\.debug_(str|line|line_str|info)")
_TOOLS_OWN = re.compile(r"\.(comment|note\.nv|note\.intelgt|rela?\.|debug_frame)")
# How compilers and linkers begin the names of the sections that are loaded.
_USUAL_SECTION = re.compile(
    r"\.(text|(l|t|ro)?data(\.rel\.ro|\.const(\.string)?|\.global|\.cst\d+|\.str[\d.]+)?|[lt]?bss"
    r"(\.const|\.global)?|nv(\.merc\.nv)?\.\w+(\.init|\.reserved|\.user|\.pic)?|got(\.plt)?|plt(\.got|\.sec)?"
    r"|eh_frame(_hdr)?|init|fini|interp|relro_padding|tm_clone_table|hsa\w+)(?=\.|$)"
)
_ZEBIN_NAME = re.compile(rb"(?m)^[ -]*(?:name|type_name): *(.*)")


def read_elf(
    evidence: Evidence,
    where: str,
    data: bytes,
    look_inside: Callable[[str, bytes], None],
    spend: Callable[[int], None],
) -> int:
    """Notes what the file exposes, and returns its size. pyelftools raises if it is malformed."""
    file = open_elf(data)
    sections = [each for each in file.iter_sections() if each["sh_type"] != "SHT_NOBITS"]
    if not sections:
        raise ValueError("no sections to go by")
    evidence.note(Kind.CODE, "machine code and constant data", where)
    # A CPU runtime links its own library in. Any name of the program's is in the IR beside it.
    has_foreign_symbols = file["e_machine"] in ("EM_X86_64", "EM_AARCH64") and evidence.has(Kind.IR)
    for section in file.iter_sections():
        if section["sh_flags"] & LOADED and section["sh_type"] in ("SHT_PROGBITS", "SHT_NOBITS"):
            usual = _USUAL_SECTION.match(section.name)
            rest = section.name[usual.end() :] if usual else section.name
            if not usual or evidence.own_names(rest.replace(_INTEL_PLACEHOLDER, "")):
                evidence.note(Kind.NAMES, "section names", where, [section.name])
    for section in sections:
        name, place = section.name, inside(where, section.name)
        spend(section.data_size)
        content = section.data()
        if section.compressed:
            evidence.layers.append((place, content))
        if isinstance(section, SymbolTableSection):
            if not has_foreign_symbols:
                _read_symbols(evidence, where, section)
        elif _DEBUG_SECTION.match(name):
            _read_debug(evidence, where, name, content)
        elif name == ".ze_info":
            spellings = (text.decode(errors="replace") for text in _ZEBIN_NAME.findall(content))
            own = (text for text in spellings if not text.startswith(_INTEL_PLACEHOLDER))
            evidence.note_names("argument names and types", place, own)
        elif isinstance(section, NoteSection) and (notes := list(_amd_arguments(section))):
            evidence.note_names("argument names and types", place, notes)
        elif "option" in name.lower() and content.strip(b"\0 "):
            look_inside(place, content)
            evidence.note_any(Kind.OPTIONS, "build options", place, private_options(content))
        elif section["sh_type"] != "SHT_STRTAB" and not _TOOLS_OWN.match(name):
            look_inside(place, content)
    table_end = file["e_shoff"] + file["e_shnum"] * file["e_shentsize"]
    return int(max(table_end, *(each["sh_offset"] + each["sh_size"] for each in sections)))


def private_options(options: bytes) -> list[str]:
    """The build options that name a macro or a file. The rest give nothing away."""
    found = re.findall(rb'(?<![!-~])-(?:[DUI]|include) ?(?:"[^"]*"|[!-~]+)', options)
    return [option.decode(errors="replace") for option in found]


def _read_symbols(evidence: Evidence, where: str, table: SymbolTableSection) -> None:
    for symbol in table.iter_symbols():
        kind = symbol["st_info"]["type"]
        if kind == "STT_FILE":
            if symbol.name != "kernel.cl":
                evidence.note_debug_strings(where, [symbol.name])
        elif kind != "STT_SECTION" and symbol["st_shndx"] != "SHN_UNDEF":
            # An absolute symbol is a figure about a function, as in `helper.num_vgpr`.
            is_figure = symbol["st_shndx"] == "SHN_ABS"
            name = symbol.name.rpartition(".")[0] if is_figure else symbol.name
            if not name.startswith((".nv.", "amdgpu", _INTEL_PLACEHOLDER)):
                evidence.note_names("symbols", where, [name.removeprefix(".L")])


def _read_debug(evidence: Evidence, where: str, name: str, content: bytes) -> None:
    evidence.note(Kind.DEBUG, "debug data", where)
    if name.startswith(".nv_debug_ptx_txt"):
        read_ptx(evidence, inside(where, name), content.replace(b"\0", b"\n"))
    elif _DEBUG_STRINGS.fullmatch(name):
        strings = terminated_strings(content)
        if name == ".debug_line":  # the rest of it is a program, which may look like text
            strings = [text for text in strings if "." in text or text.count("/") > 1]
        evidence.note_debug_strings(where, strings)


def _amd_arguments(section: NoteSection) -> Iterator[str]:
    import msgpack

    for note in section.iter_notes():
        if note["n_name"] == "AMDGPU" and str(note["n_type"]) == _AMD_METADATA:
            metadata: dict[str, Any] = msgpack.unpackb(note["n_descdata"])
            for kernel in metadata.get("amdhsa.kernels", ()):
                yield str(kernel[".name"])
                for argument in kernel.get(".args", ()):
                    yield f"{argument.get('.name', '')} {argument.get('.type_name', '')}"
