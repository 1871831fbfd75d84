"""Khronos's validator, assembler and disassembler, with their errors placed in the user's file."""

import itertools
import re
from collections.abc import Callable

from clkiln.backends.spirv import module, quirks
from clkiln.backends.spirv.translator import debug
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.errors import BuildError
from clkiln.compiler.formats.spirv import (
    HEADER_WORDS,
    LEVEL_OPERAND,
    MAGIC,
    Capability,
    Op,
    encode,
    instructions,
)
from clkiln.compiler.work import Work
from clkiln.toolchain.components import COMPONENTS

LLVM = COMPONENTS["llvm19"]

_UNSTATED_VERSION = "1.2"
_ERROR = re.compile(r"error: (?:line )?(\d+): (?:(\d+): )?(.*)")
_STATED_VERSION = re.compile(rb"(?m)^; Version: (1\.[0-6])\b")
_TOKEN = re.compile(rb'"(?:\\.|[^"\\])*"|;[^\n]*|[^\s;"]+', re.DOTALL)
_NO_VALUE = re.compile(rb"(?m)(?<= = OpConstant )%\S+ $")
# By what the validator says. A mend also gets the pattern's groups.
_MENDS: dict[str, Callable[..., bytes]] = {
    "is not listed as an interface": module.with_whole_interfaces,
    "multiple times is not allowed": quirks.without_repeats,
    "expected Format data type": quirks.with_formats_as_characters,
    "INTEL must appear in a block": quirks.without_alias_scopes,
    r"of Capability: .* requires one of these extensions: (\w+)": quirks.with_extension,
}


def validate(work: Work, spirv: bytes, name: str, text: bytes = b"") -> None:
    """`name` is the user's file, and `text` its content if the module was assembled from it."""
    if not spirv.startswith(MAGIC):
        swapped = spirv.startswith(MAGIC[::-1])
        cause = "it is big-endian" if swapped else "it does not start with SPIR-V's magic number"
        raise _invalid(name, cause)
    if len(spirv) % 4 or len(spirv) <= 4 * HEADER_WORDS:
        raise _invalid(name, "it is cut short")
    if (code := debug.for_validator(spirv)) != spirv:
        text = b""  # its instructions no longer count up to a line
    validator = LLVM.install() / "bin/spirv-val"
    outcome = work.attempt([validator, work.write("job.spv", code)])
    if "Image Operand Lod" in outcome.log:
        outcome = work.attempt([validator, work.write("job.spv", _writing_level_0(code))])
    if outcome.status and not _is_declared_width(spirv, outcome.log):
        place = _ERROR.search(outcome.log)
        message, _, detail = _ERROR.sub(r"\3", outcome.log, count=1).strip().partition("\n")
        raise _invalid(name, message, _line_of(text, int(place[1])) if place else 0, detail)
    if not module.summarise(spirv).for_opencl:
        message = "this SPIR-V is a shader for Vulkan or OpenGL, not an OpenCL kernel"
        raise BuildError(Diagnostic("error", message, name))


def validated(work: Work, spirv: bytes, name: str, text: bytes = b"") -> bytes:
    """A user's module, less the harmless faults that producers are known to leave."""
    while True:
        try:
            validate(work, spirv, name, text)
        except BuildError as error:
            said = next(filter(None, (re.search(one, str(error)) for one in _MENDS)), None)
            if not said or spirv == (spirv := _MENDS[said.re.pattern](spirv, *said.groups())):
                raise
            text = b""  # its instructions no longer count up to a line
        else:
            return spirv


def _is_declared_width(spirv: bytes, log: str) -> bool:
    """The validator does not know Intel's integers of any width, and stops at the first.

    It has checked the layout and the ids by then. The types are left to the translator and LLVM.
    """
    is_width = re.search(r"Invalid number of bits \([1-9]\d*\) used for OpTypeInt", log)
    return bool(is_width) and Capability.INTEL_ANY_WIDTH in module.summarise(spirv).capabilities


def _writing_level_0(spirv: bytes) -> bytes:
    """The validator does not know that `cl_khr_mipmap_image_writes` gives a write a level."""
    body = list(instructions(spirv))
    for index, (opcode, operands) in enumerate(body):
        if opcode == Op.IMAGE_WRITE and list(operands[3:4]) == [LEVEL_OPERAND]:
            body[index] = opcode, operands[:3]
    return encode(spirv, body)


def _invalid(name: str, cause: str, line: int = 0, detail: str = "") -> BuildError:
    message = f"invalid SPIR-V: {cause}"
    return BuildError(Diagnostic("error", message, name, line, detail=detail))


def _line_of(text: bytes, number: int) -> int:
    """What the validator calls a line is a count of instructions, from 1."""
    opcodes = (token for token in _TOKEN.finditer(text) if token[0].startswith(b"Op"))
    opcodes = (token for token in opcodes if token[0][2:3].isupper())
    found = next(itertools.islice(opcodes, number - 1, None), None) if number else None
    return text.count(b"\n", 0, found.start()) + 1 if found else 0


def disassemble(work: Work, spirv: bytes, *flags: str) -> bytes:
    """The tool leaves out a number of more than 64 bits. The assembler takes it as raw words."""
    text = work.run([LLVM.install() / "bin/spirv-dis", *flags, work.write("job.spv", spirv)])
    wide = (words[2:] for op, words in instructions(spirv) if op == Op.CONSTANT and len(words) > 4)
    return _NO_VALUE.sub(lambda line: line[0] + b" ".join(b"!%d" % one for one in next(wide)), text)


def assemble(work: Work, text: bytes, name: str = "job.spvasm") -> bytes:
    """`name` is the file that errors are placed in."""

    def errors(log: str) -> list[Diagnostic]:
        return [
            Diagnostic("error", message, name, int(line), int(column or 0))
            for line, column, message in _ERROR.findall(log)
        ]

    stated = _STATED_VERSION.search(text)
    version = stated[1].decode() if stated else _UNSTATED_VERSION
    arguments = ["--target-env", f"spv{version}", work.write("job.spvasm", text), "-o", "job.spv"]
    work.run([LLVM.install() / "bin/spirv-as", *arguments], parse=errors)
    return work.read("job.spv")
