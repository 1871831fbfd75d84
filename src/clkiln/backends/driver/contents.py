"""What a driver put in its binary. The formats are private, so this goes by signatures."""

import re
from contextlib import suppress
from dataclasses import dataclass

from clkiln.compiler.formats import elf, spirv

_IR = {
    "LLVM IR": rb'BC\xc0\xde|target triple = "',
    "SPIR-V": spirv.MAGIC + rb"\x00[\x00-\x09]\x01\x00",
    "PTX": rb"\.version \d+\.\d+\s+\.target sm_",
    "AMD IL": rb"il_cs_2_0",
    "HSAIL": rb"HSA BRIG",
}
_INTEL_PATCH_TOKENS = b"CTNI"
_TELLING_LENGTH = 12  # a shorter statement could be there by chance
_SAMPLES = 32


@dataclass(frozen=True)
class Contents:
    source: bool
    ir: tuple[str, ...]
    machine_code: bool  # that we recognise


def survey(binary: bytes, source: bytes = b"") -> Contents:
    ir = tuple(name for name, signature in _IR.items() if re.search(signature, binary))
    objects = (found.start() for found in re.finditer(elf.MAGIC + rb"[\x01\x02]", binary))
    machine_code = _INTEL_PATCH_TOKENS in binary or any(_has_code(binary, at) for at in objects)
    return Contents(_quotes(binary, source), ir, machine_code)


def _quotes(binary: bytes, source: bytes) -> bool:
    lines = (line.strip() for line in source.splitlines())
    # Strings and inline assembly reach machine code and IR as they are.
    statements = [
        line
        for line in lines
        if len(line) >= _TELLING_LENGTH and re.fullmatch(rb'[^"%]*[(=][^"%]*[;{})]', line)
    ]
    step = max(len(statements) // _SAMPLES, 1)
    return b'#line 1 "' in binary or any(line in binary for line in statements[::step])


def _has_code(binary: bytes, start: int) -> bool:
    with suppress(Exception):  # four bytes that only look like the start of an object
        sections = elf.open_elf(binary[start:]).iter_sections()
        return any(found["sh_flags"] & elf.EXECUTABLE and found["sh_size"] for found in sections)
    return False
