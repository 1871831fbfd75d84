"""Intel's GPU assembly, in the sections that the back end wraps it in."""

import re

from clkiln.compiler.listing.lines import Dialect, Line
from clkiln.compiler.listing.reading import classifier, place

_SECTION = re.compile(r"\.section\s+(?:\.text\.(\S+))?")
_PLACE = re.compile(r"// line (\d{1,9}) of (.+)")
_LABEL = re.compile(r"(\w+):")
_INSTRUCTION = re.compile(r"\s*(?:\(([^)]*)\)\s*)?([a-z][\w.]*)(.*)")
_TARGET = re.compile(r"\bL\w+")
_JUMPS = "if|else|while|break|cont|goto|jmpi|brc|brd|halt"
_category = classifier(
    "arithmetic",
    sync=r"sync\.(bar|all)|wait|send.*(barrier|fence)",
    control=rf"({_JUMPS}|endif|join|calla?|ret)\b|send.*EOT",
    other=r"nop|sync|illegal",
    local=r"send.*(\.slm|0x[0-9A-F]{6}FE\b.*(surface|ing|atomic))",  # surface 254
    image=r"send.*(\.smpl|sampler|\btyped|\.tgm)",
    memory=r"send",
)


def read(text: str) -> list[Line]:
    lines, function, source = [], "", None
    for raw in text.split("\n"):
        if section := _SECTION.match(raw):
            function, source = section[1] or "", None
        elif placed := _PLACE.match(raw):
            source = place(placed[2], int(placed[1]))
        line = Line(raw, function)
        lines.append(line)
        if label := _LABEL.match(raw):
            line.label = label[1]
        elif function and (found := _INSTRUCTION.match(raw)):
            _describe(line, *found.groups(""))
            line.source = source
    return lines


def _describe(line: Line, predicate: str, opcode: str, rest: str) -> None:
    # Only the comment says what a message does.
    line.opcode = opcode
    line.category = _category(opcode + rest if opcode.startswith("send") else opcode)
    operands, name = rest.partition("//")[0], opcode.partition(".")[0]
    if name in _JUMPS.split("|") or name.startswith("call"):
        line.targets = tuple(_TARGET.findall(operands)[:1])
    always = predicate in ("", "W") and name in ("jmpi", "else", "ret")
    line.falls_through = not (always or "EOT" in operands)


DIALECT = Dialect("ISA", read)
