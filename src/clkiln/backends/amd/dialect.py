"""AMD assembly, from the compiler, the disassembler or an editor."""

import re
from collections.abc import Iterator

from clkiln.backends.amd import liveness
from clkiln.backends.amd.operands import COMMENT
from clkiln.compiler.listing.lines import Dialect, Line
from clkiln.compiler.listing.reading import Locations, classifier

_LABEL = re.compile(r'\s*(?:"([^"]+)"|([\w.$]+)):')
_FUNCTION = re.compile(r'(?m)^\s*\.(?:type\s+"?(.+?)"?\s*,\s*@function|amdhsa_kernel\s+(\S+))')
_END = re.compile(r"\s*\.(size|section|rodata|data|amdgpu_metadata|amdhsa_kernel)\b")
_OPCODE = re.compile(r"\s*([A-Za-z][\w.]*)(?!\s*=)(?:\s+|$)(.*)")
# A call or a long jump first adds its target to the program counter.
_ADDRESSED = re.compile(r'"?([\w.$]+)"?@(?:gotpc)?rel32@lo|\(([\w.$]+)-\.Lpost_getpc\d+\)&')
_LEAVES = ("s_branch", "s_endpgm", "s_setpc_b64")
_category = classifier(
    "other",
    sync=r"s_barrier|s_wait|s_sleep|(buffer|global)_(gl\d_inv|inv|wb)|s_dcache",
    control=r"s_(c?branch|endpgm|setpc|swappc|call|trap)",
    other=r"[sv]_nop|s_(delay_alu|clause|code_end|sendmsg|set_?inst_prefetch|inst_prefetch)",
    memory=r"s_(buffer_)?(load|store)|global_|flat_|t?buffer_|scratch_",
    local=r"ds_",
    image=r"image_",
    scalar=r"s_",
    arithmetic=r"v_",
)


def read(text: str) -> list[Line]:
    lines: list[Line] = []
    addressed: tuple[str, ...] = ()
    for line, operands in _statements(text):
        lines.append(line)
        if not line.opcode:
            continue
        line.category = _category(line.opcode)
        line.falls_through = line.opcode not in _LEAVES
        if found := _ADDRESSED.search(operands):
            addressed = (found[1] or found[2],)
            line.targets = () if addressed[0].startswith(".L") else addressed
        elif line.opcode == "s_setpc_b64":
            line.targets, addressed = tuple(n for n in addressed if n.startswith(".LBB")), ()
        elif line.opcode.startswith(("s_branch", "s_cbranch", "s_call")):
            line.targets = (operands.rpartition(",")[2].strip(' "'),)
    return lines


def _statements(text: str) -> Iterator[tuple[Line, str]]:
    """Each line with its label, function, opcode and place set, and its operands."""
    functions = {typed or kernel for typed, kernel in _FUNCTION.findall(text)}
    locations, function = Locations(text), ""
    for raw in text.split("\n"):
        line, operands, code = Line(raw), "", COMMENT.sub("", raw).rstrip()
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


DIALECT = Dialect("ISA", read, annotate_live=lambda work, listing: liveness.annotate(listing))
