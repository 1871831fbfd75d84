"""The layout of LLVM's assembly output, which AMD's and the CPU's listings share."""

import re
from collections.abc import Iterator

from clkiln.analysis.dialects.common import Locations
from clkiln.analysis.listing import Line

_LABEL = re.compile(r'\s*(?:"([^"]+)"|([\w.$]+)):')
_FUNCTION = re.compile(r'(?m)^\s*\.(?:type\s+"?(.+?)"?\s*,\s*@function|amdhsa_kernel\s+(\S+))')
_END = re.compile(r"\s*\.(size|section|rodata|data|amdgpu_metadata|amdhsa_kernel)\b")
_OPCODE = re.compile(r"\s*([A-Za-z][\w.]*)(?!\s*=)(?:\s+|$)(.*)")


def statements(text: str, comment: re.Pattern[str]) -> Iterator[tuple[Line, str]]:
    """Each line with its label, function, opcode and place set, and its operands."""
    functions = {typed or kernel for typed, kernel in _FUNCTION.findall(text)}
    locations, function = Locations(text), ""
    for raw in text.split("\n"):
        line, operands, code = Line(raw), "", comment.sub("", raw).rstrip()
        if label := _LABEL.match(code):
            line.label, code = label[1] or label[2], code[label.end() :]
            if line.label in functions:
                function, locations.current = line.label, None
        if _END.match(code):
            function = ""
        line.function = function
        locations.follow(code)
        if function and (instruction := _OPCODE.match(code)):
            line.opcode, operands = instruction.groups()
            line.source = locations.current
        yield line, operands
