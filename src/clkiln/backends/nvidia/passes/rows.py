"""Makes `p[a + b + k]`, in a loop over `k`, an element of the row that starts at `p + a + b`.

LLVM would regroup the sum, and forget that it cannot overflow. Each turn then needs an address of
its own, where those of an unrolled loop could be constants apart.
"""

from functools import cache

from clkiln.backends.nvidia.passes.strides import widened_index
from clkiln.compiler.ir import blocks, builtins, llvm, passes
from clkiln.compiler.ir.builder import Builder
from clkiln.compiler.ir.enums import Opcode
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module

_MOST_ROWS = 4  # in a loop, as each takes two registers
_MOST_TERMS = 5
_DEEPEST = 12

_Terms = list[tuple[bool, Value]]  # each with whether it is added, or else subtracted


@passes.each_function
def split_addresses(module: Module, function: Value) -> None:
    loops = blocks.loops(blocks.successors(function))
    for header, loop in loops.items():
        if len(loop & loops.keys()) == 1:
            inside = [
                one
                for block in function.blocks
                if block in loop
                for one in blocks.instructions(block)
            ]
            rows = _rows(inside, header)
            for address, terms in rows.items() if len(rows) <= _MOST_ROWS else ():
                _split(module, address, terms)


def _rows(inside: list[Value], header: Value) -> dict[Value, _Terms]:
    """Each address with its index's terms, of which the last alone is a counter."""
    own, found = set(inside), {}

    @cache
    def is_fixed(value: Value, depth: int = 0) -> bool:
        asked = builtins.called(value)
        if value not in own or asked.tells_work_items_apart or asked.is_same_in_group:
            return True
        is_pure = value.is_a("BinaryOperator") or value.is_a("CastInst")
        return (
            is_pure and depth < _DEEPEST and all(is_fixed(one, depth + 1) for one in value.operands)
        )

    def terms_of(value: Value, is_added: bool, depth: int) -> _Terms:
        is_sum = value.opcode in (Opcode.ADD, Opcode.SUB) and llvm.GetNSW(value)
        if not is_sum or is_fixed(value) or depth == _MOST_TERMS:
            return [(is_added, value)]
        left, right = value.operands
        signs = is_added, is_added == (value.opcode == Opcode.ADD)
        return [*terms_of(left, signs[0], depth + 1), *terms_of(right, signs[1], depth + 1)]

    for address in inside:
        if (index := widened_index(address)) and is_fixed(address.operands[0]):
            terms = sorted(terms_of(index, True, 0), key=lambda term: not is_fixed(term[1]))
            *others, last = (value for _, value in terms)
            variables = [one for one in others if not one.is_a("Constant")]
            if len(variables) > 1 and all(map(is_fixed, variables)) and _counts(last, header):
                found[address] = terms
    return found


def _counts(value: Value, header: Value) -> bool:
    return (
        value.opcode == Opcode.PHI
        and llvm.GetInstructionParent(value) == header
        and any(
            one.opcode == Opcode.ADD
            and one.operands[0] == value
            and one.operands[1].is_a("Constant")
            for one in value.operands
        )
    )


def _split(module: Module, address: Value, terms: _Terms) -> None:
    builder, element = Builder(address), llvm.GetGEPSourceElementType(address)
    place = address.operands[0]
    for is_added, term in terms:
        wide = builder.build(llvm.BuildSExt, term, module.size_type)
        step = wide if is_added else builder.build(llvm.BuildNeg, wide)
        place = builder.build(llvm.BuildGEP2, element, place, [step])
    builder.replace(place)
