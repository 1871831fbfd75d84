"""AMD assembly, from the compiler, the disassembler or an editor."""

import re

from clkiln.analysis.dialects import gnu
from clkiln.analysis.dialects.common import classifier
from clkiln.analysis.listing import Line

COMMENT = re.compile(r"(;|//).*")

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
    for line, operands in gnu.statements(text, COMMENT):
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
