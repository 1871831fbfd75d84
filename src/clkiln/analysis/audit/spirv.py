"""Reads SPIR-V, which need not be valid."""

from struct import unpack_from

from clkiln.analysis.audit.evidence import Evidence, Kind
from clkiln.analysis.audit.text import read_source

MAGIC = b"\x03\x02\x23\x07"

_HEADER_SIZE = 20
_SOURCE_CONTINUED, _SOURCE, _NAME, _MEMBER_NAME, _STRING, _LINE = 2, 3, 5, 6, 7, 8
_IMPORT_SET, _OPAQUE_TYPE, _DECORATE, _PROCESSED = 11, 31, 71, 330
_LINKAGE, _EXPORT, _USER_SEMANTIC = 41, 0, 5635
_ARGUMENT_TYPES = "kernel_arg_type."


def read_spirv(evidence: Evidence, where: str, data: bytes) -> int:
    """Returns the module's size."""
    evidence.note(Kind.IR, "SPIR-V", where)
    position, source = _HEADER_SIZE, b""
    while position + 4 <= len(data):
        opcode, words = unpack_from("<HH", data, position)
        if not words or position + 4 * words > len(data):
            break
        operands = data[position + 4 : position + 4 * words]
        position += 4 * words
        if opcode in (_SOURCE, _SOURCE_CONTINUED):
            source += operands[12 * (opcode == _SOURCE) :].rstrip(b"\0")
        else:
            _read_instruction(evidence, where, opcode, operands)
    if source:
        read_source(evidence, where, source)
    return position


def _read_instruction(evidence: Evidence, where: str, opcode: int, operands: bytes) -> None:
    def text(start: int) -> str:
        return operands[4 * start :].partition(b"\0")[0].decode(errors="replace")

    def word(index: int) -> int:
        return int.from_bytes(operands[4 * index :][:4], "little")

    if opcode in (_NAME, _OPAQUE_TYPE):
        evidence.note_names("names", where, [text(1)])
    elif opcode == _MEMBER_NAME:
        evidence.note_names("names", where, [text(2)])
    elif opcode == _STRING and text(1).startswith(_ARGUMENT_TYPES):
        evidence.note_names("names", where, [text(1).removeprefix(_ARGUMENT_TYPES)])
    elif opcode == _STRING:
        evidence.note_debug_strings(where, [text(1)])
    elif opcode == _LINE or (opcode == _IMPORT_SET and "debug" in text(1).lower()):
        evidence.note(Kind.DEBUG, "debug data", where)
    elif opcode == _PROCESSED:
        evidence.note(Kind.OPTIONS, "build options", where, [text(0)])
    elif opcode == _DECORATE and (
        word(1) == _USER_SEMANTIC or (word(1) == _LINKAGE and word(-1) == _EXPORT)
    ):
        evidence.note_names("names", where, [text(2)])
