"""Steps from one address to the next, where their `int` indices are a known stride apart.

That frees the registers of the indices. LLVM would do it, but see `errata/indices.py`. Here only
sums that cannot overflow are compared, and the stride is widened before it is scaled.
"""

from collections import Counter, defaultdict
from typing import Any

from clkiln.backends.nvidia import spaces
from clkiln.compiler.ir import llvm, passes
from clkiln.compiler.ir.builder import Builder, integer
from clkiln.compiler.ir.enums import Opcode
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module

ARITHMETIC = (Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.SHL, Opcode.OR)
_NEAREST = 8  # of the earlier addresses, these many are tried
_MOST_TERMS = 16

Polynomial = Counter[tuple[Any, ...]]  # the factor of each product of values


@passes.each_function
def step_addresses(module: Module, function: Value) -> None:
    sums: dict[Value, Polynomial] = {}
    earlier: dict[tuple[Value, ...], list[tuple[Value, Polynomial]]] = defaultdict(list)
    for one in list(function.instructions):
        if one.opcode in ARITHMETIC and one.type == module.integer_type(32):
            sums[one] = _expanded(one, sums)
        elif index := _int_index(one):
            element = llvm.GetGEPSourceElementType(one)
            siblings = earlier[llvm.GetInstructionParent(one), one.operands[0], element]
            total = _sum(index, sums)
            _step(module, one, total, siblings[-_NEAREST:])
            siblings.append((one, total))


def is_accessed(address: Value) -> bool:
    """Whether its own block goes to memory there, or a constant step from there."""
    block = llvm.GetInstructionParent(address)
    return any(
        is_accessed(user) and all(index.is_a("Constant") for index in user.operands[1:])
        if user.opcode == Opcode.ELEMENT_ADDRESS
        else user.opcode in (Opcode.LOAD, Opcode.STORE) and user.operands[-1] == address
        for user in address.users
        if llvm.GetInstructionParent(user) == block
    )


def widened_index(address: Value) -> Value | None:
    """If it is an element of global memory by one signed index, that before it is widened."""
    if address.opcode != Opcode.ELEMENT_ADDRESS or len(address.operands) != 2:
        return None
    base, index = address.operands
    is_wanted = index.opcode == Opcode.SEXT and base.address_space == spaces.GLOBAL
    return index.operands[0] if is_wanted else None


def _int_index(address: Value) -> Value | None:
    index = widened_index(address)
    return index if index and index.type.width == 32 and is_accessed(address) else None


def _sum(value: Value, sums: dict[Value, Polynomial]) -> Polynomial:
    if value.is_a("ConstantInt"):
        return Counter({(): (value.integer + 2**31) % 2**32 - 2**31})
    return sums.get(value) or Counter({(value,): 1})


def _expanded(value: Value, sums: dict[Value, Polynomial]) -> Polynomial:
    if not (llvm.GetIsDisjoint(value) if value.opcode == Opcode.OR else llvm.GetNSW(value)):
        return Polynomial()
    return combined(value, *(_sum(operand, sums) for operand in value.operands))


def combined(value: Value, left: Polynomial, right: Polynomial) -> Polynomial:
    """From those of its operands. Empty where the value is known only as itself."""
    opcode, total = value.opcode, Polynomial()
    if opcode == Opcode.SHL:
        if not value.operands[1].is_a("ConstantInt"):
            return total
        right = Counter({(): 1 << right[()] % value.type.width})
    if opcode in (Opcode.MUL, Opcode.SHL):
        for first, one in left.items():
            for second, other in right.items():
                total[tuple(sorted(first + second, key=hash))] += one * other
    else:
        total.update(left)
        (total.subtract if opcode == Opcode.SUB else total.update)(right)
    return total if len(total) <= _MOST_TERMS else Polynomial()


def _step(
    module: Module, address: Value, total: Polynomial, siblings: list[tuple[Value, Polynomial]]
) -> None:
    steps = []
    for sibling, theirs in reversed(siblings):
        step = total.copy()
        step.subtract(theirs)
        constant = step.pop((), 0)
        terms = [(values, factor) for values, factor in step.items() if factor]
        if not terms or (len(terms) == 1 and len(terms[0][0]) == 1):
            steps.append((sibling, constant, terms))
    if not steps:
        return
    sibling, constant, terms = min(steps, key=lambda step: sum(abs(f) for _, f in step[2]))
    builder, wide = Builder(address), module.size_type
    distance = integer(wide, constant % 2**64)
    for (stride,), factor in terms:
        widened = builder.build(llvm.BuildSExt, stride, wide)
        scaled = builder.build(llvm.BuildMul, widened, integer(wide, factor % 2**64))
        distance = builder.build(llvm.BuildAdd, scaled, distance)
    llvm.SetOperand(address, 0, sibling)
    llvm.SetOperand(address, 1, distance)
    llvm.GEPSetNoWrapFlags(address, 0)
