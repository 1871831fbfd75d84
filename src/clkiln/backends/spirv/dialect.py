"""SPIR-V as text."""

import re

from clkiln.compiler.listing.lines import Dialect, Line
from clkiln.compiler.listing.reading import classifier, place, unescaped

_STATEMENT = re.compile(r"\s*(?:(%\S+) = )?(Op\w+) ?(.*)")
_ENTRY = re.compile(r'OpEntryPoint Kernel (%\S+) "(.*?)"')
_STRING = re.compile(r'(%\S+) = OpString "(.*)"')
_DEBUG_SET = re.compile(r'(%\S+) = OpExtInstImport ".*Debug')
_LOCAL_POINTER = "%_ptr_Workgroup"
_ENDS_BLOCK = re.compile(r"Op(Branch|Switch|Return|Unreachable)")
_STRUCTURE = (
    "",
    "OpFunction",
    "OpFunctionParameter",
    "OpLoopMerge",
    "OpSelectionMerge",
    "OpNoLine",
)
_category = classifier(
    "arithmetic",
    sync=r"Op(ControlBarrier|MemoryBarrier|GroupWaitEvents)",
    control=rf"{_ENDS_BLOCK.pattern}|OpFunctionCall",
    other=r"Op(Phi|Variable|Lifetime|Undef)",
    memory=r"Op(Load|Store|Atomic|CopyMemory|GroupAsyncCopy)",
    image=r"Op(Sampled)?Image",
)


def read(text: str) -> list[Line]:
    kernels, strings = dict(_ENTRY.findall(text)), dict(_STRING.findall(text))
    debug_sets, local = set(_DEBUG_SET.findall(text)), set()
    lines, function, source = [], "", None
    for raw in text.split("\n"):
        found = _STATEMENT.match(raw)
        result, opcode, rest = found.groups("") if found else ("", "", "")
        operands = rest.split()
        if opcode == "OpFunction":
            function = kernels.get(result, result)
        line = Line(raw, function)
        lines.append(line)
        if rest.startswith(_LOCAL_POINTER):
            local.add(result)
        if opcode == "OpFunctionEnd":
            function = ""
        elif opcode == "OpLabel":
            line.label, source = result, None
        elif opcode == "OpLine" and operands[1:] and operands[1].isdecimal():
            source = place(unescaped(strings.get(operands[0], "")), int(operands[1]))
        elif function and opcode not in _STRUCTURE and debug_sets.isdisjoint(operands[1:2]):
            line.opcode, line.category, line.source = opcode, _category(opcode), source
            line.falls_through = not _ENDS_BLOCK.match(opcode)
            if line.category == "control":
                line.targets = tuple(kernels.get(name, name) for name in operands)
            elif line.category == "memory" and not local.isdisjoint(operands[:2]):
                line.category = "local"
    return lines


DIALECT = Dialect("SPIR-V", read, body_first=True)
