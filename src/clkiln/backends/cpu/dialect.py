"""The x86-64 listing of a PoCL binary. A kernel is the first of its compiled variants."""

import re

from clkiln.compiler.listing.lines import Dialect, Line
from clkiln.compiler.listing.reading import classifier

_VARIANT = re.compile(r"# kernel (.+?): (.*)")
_LABEL = re.compile(r"<(.+)>:")
_INSTRUCTION = re.compile(r"\s+([a-z]\w*)([^#]*)")
_TARGET = re.compile(r"<(L\d+)>")
_category = classifier(
    "scalar",
    sync=r"lock|[lms]fence",
    control=r"j|call|ret|ud2",
    other=r"nop|int3|vzeroupper",
    memory=r"push|pop[lq]|v?(mov|p?broadcast|p?gather|p?scatter|p?maskmov).*\(",
    arithmetic=r".*%[xyz]mm",
)


def read(text: str) -> list[Line]:
    lines, function, seen = [], "", set()
    for raw in text.split("\n"):
        if variant := _VARIANT.match(raw):
            function = f"{variant[1]} ({variant[2]})" if variant[1] in seen else variant[1]
            seen.add(function)
        line = Line(raw, function)
        lines.append(line)
        if label := _LABEL.match(raw):
            line.label = label[1]
        elif function and (found := _INSTRUCTION.match(raw)):
            line.opcode, line.category = found[1], _category(found[0].strip())
            line.targets = tuple(_TARGET.findall(found[2]))
            line.falls_through = not line.opcode.startswith(("jmp", "ret", "ud2"))
    return lines


DIALECT = Dialect("ISA", read, has_places=False)
