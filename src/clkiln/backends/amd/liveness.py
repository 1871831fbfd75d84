"""Live registers at each instruction of AMD assembly, by data flow over its blocks.

A write is taken to end a value's life, though lanes that are switched off keep theirs. Within
divergent branches the count can therefore be lower than what the compiler had to allocate.
"""

import re
from collections.abc import Iterable
from functools import reduce
from itertools import accumulate
from operator import or_
from typing import NamedTuple

from clkiln.backends.amd import operands
from clkiln.compiler.listing.flow import Block, blocks_of
from clkiln.compiler.listing.lines import Line, Listing

# A set of registers is an integer, with the scalars in its lowest bits.
_BANKS = {"s": 0, "v": 128, "a": 384}
_SCALARS = (1 << _BANKS["v"]) - 1
_SET_BY_LAUNCH = _SCALARS | 0b111 << _BANKS["v"]
_ARGUMENTS = (1 << 30) - 1 | (1 << 32) - 1 << _BANKS["v"]  # results come in these too
_NO_RESULT = re.compile(
    r"\w*_(store|write(?!lane))|s_(cmp|bitcmp|setpc|setreg|cbranch|waitcnt|set_gpr|sendmsg$)"
    r"|v_cmpx\w*_e32|ds_(?!\w*(read|load|_rtn|permute|swizzle|append|consume))"
)
_TWO_RESULTS = re.compile(
    r"v_(add|sub|subrev)[cb]?_co|v_subbrev_co|v_div_scale|v_mad_(co_)?[iu]64|v_swap"
)
# These read their destination, or leave part of it as it was.
_UPDATES = re.compile(
    r"v_(dual_|pk_)?(fmac|mac|dot\dc|dot2acc|smfmac)|v_(writelane|swap|permlane|movreld|fma_mix[lh])"
    r"|s_(addk|mulk|cmov|bitset|fmac)|\w*_d16|(buffer|image)_atomic"
)
_PARTIAL = re.compile(r"^v\d+\.[lh]\b|UNUSED_PRESERVE|row_mask:(?!0xf bank_mask:0xf bound_ctrl)")
_RETURNS = re.compile(r"\b(glc|sc0|TH_ATOMIC_RETURN)\b")
_CALLS = ("s_swappc_b64", "s_call_b64")


class _Effect(NamedTuple):
    reads: int
    writes: int


def annotate(listing: Listing) -> None:
    done: dict[str, _Effect] = {}
    for function in listing.functions:
        _annotate(listing, function, done)


def _annotate(listing: Listing, function: str, done: dict[str, _Effect]) -> _Effect:
    """Returns what a call of the function does, which `done` remembers."""
    if function in done:
        return done[function]
    done[function] = _Effect(0, 0)
    blocks = blocks_of(listing, function)
    callees = [_annotate(listing, name, done) for block in blocks for name in block.calls]
    call = _Effect(_union(one.reads for one in callees), _union(one.writes for one in callees))
    bodies = [
        [(line, _effect(line, call)) for line in listing.lines[b.first : b.last + 1] if line.opcode]
        for b in blocks
    ]
    summaries = [_summary([effect for _, effect in body]) for body in bodies]
    is_kernel = any(line.opcode == "s_endpgm" for body in bodies for line, _ in body)
    # Compilers name registers that hold nothing yet, such as the unused half of a pair.
    filled = _set_on_entry(blocks, summaries, _SET_BY_LAUNCH if is_kernel else -1)
    live_in, live_out = _live_at_edges(blocks, summaries)
    for body, live, at_start in zip(bodies, live_out, filled, strict=True):
        known = list(accumulate((effect.writes for _, effect in body), or_, initial=at_start))
        for (line, (reads, writes)), holding in zip(body[::-1], known[:0:-1], strict=True):
            after, live = live | writes, reads | live & ~writes
            line.live = max((one & holding & ~_SCALARS).bit_count() for one in (live, after))
            line.live_scalar = max((one & holding & _SCALARS).bit_count() for one in (live, after))
    written = _union(summary.writes for summary in summaries)
    done[function] = _Effect(_union(live_in[:1]) & _ARGUMENTS, written & _ARGUMENTS)
    return done[function]


def _union(sets: Iterable[int]) -> int:
    return reduce(or_, sets, 0)


def _live_at_edges(blocks: list[Block], effects: list[_Effect]) -> tuple[list[int], list[int]]:
    live_in, live_out, previous = [0] * len(blocks), [0] * len(blocks), None
    while live_in != previous:
        previous = live_in.copy()
        for block, (reads, writes) in zip(blocks[::-1], effects[::-1], strict=True):
            live_out[block.index] = _union(live_in[next_] for next_ in block.successors)
            live_in[block.index] = reads | live_out[block.index] & ~writes
    return live_in, live_out


def _set_on_entry(blocks: list[Block], effects: list[_Effect], at_start: int) -> list[int]:
    filled, previous = [at_start] * len(blocks), None
    while filled != previous:
        previous = filled.copy()
        for block, effect in zip(blocks, effects, strict=True):
            for successor in block.successors:
                filled[successor] |= filled[block.index] | effect.writes
    return filled


def _summary(effects: list[_Effect]) -> _Effect:
    reads = writes = 0
    for effect in reversed(effects):
        reads, writes = effect.reads | reads & ~effect.writes, writes | effect.writes
    return _Effect(reads, writes)


def _effect(line: Line, call: _Effect) -> _Effect:
    code = operands.COMMENT.sub("", line.text)
    reads = writes = 0
    for half in code[code.index(line.opcode) :].split("::"):  # a dual instruction has two
        opcode, *rest = half.split(None, 1) or [""]
        text = "".join(rest)
        sets = [_mask(operand) for operand in re.split(r",(?![^\[]*\])", text)]
        results = _result_count(opcode, text)
        for position, mask in enumerate(sets):
            if position < results:
                writes |= mask
            if position >= results or _UPDATES.match(opcode) or _PARTIAL.search(text):
                reads |= mask
    if line.opcode in _CALLS:
        return _Effect(reads | call.reads, writes | call.writes)
    return _Effect(reads, writes)


def _result_count(opcode: str, text: str) -> int:
    if "_atomic" in opcode:
        return int(bool(_RETURNS.search(text)))
    return 0 if _NO_RESULT.match(opcode) else 2 if _TWO_RESULTS.match(opcode) else 1


def _mask(operand: str) -> int:
    mask = 0
    for bank, numbers in operands.registers(operand):
        mask |= (1 << len(numbers[:256])) - 1 << _BANKS[bank] + min(numbers.start, 256)
    return mask
