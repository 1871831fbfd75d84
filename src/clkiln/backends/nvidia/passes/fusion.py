"""Which products are fused with a sum.

LLVM and ptxas would each fuse whatever they find together, so a result would depend on how a loop
is unrolled, and on the driver that compiles the PTX. So it is settled here, and a
specialised version has the same bits as its kernel.
"""

import struct

from clkiln.backends.nvidia.passes import float_division
from clkiln.compiler.ir import blocks, llvm, passes
from clkiln.compiler.ir.builder import Builder
from clkiln.compiler.ir.enums import FastMath, Opcode, TypeKind
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module

_SUMS = Opcode.FADD, Opcode.FSUB
_ORDINARY = 2.0**-100, 2.0**100  # divisors that need no scaling


@passes.each_instruction
def limit(module: Module, product: Value) -> None:
    """Keeps a product that is needed by itself out of fused multiply-adds.

    Fusing it saves nothing, and gives one variable two values, which ruins code that computes the
    product's rounding error. libdevice's pow is such code.
    """
    if product.opcode == Opcode.FMUL and any(user.opcode not in _SUMS for user in product.users):
        _round(product)


@passes.each_instruction
def spell_out_quotients(module: Module, quotient: Value) -> None:
    """A division in the full range ends in a product, which a sum beside it can take in."""
    if quotient.opcode != Opcode.FDIV or quotient.type.kind != TypeKind.FLOAT:
        return
    flags, (dividend, divisor) = llvm.GetFastMathFlags(quotient), quotient.operands
    users = quotient.users
    if flags & FastMath.APPROXIMATE or not (len(users) == 1 and _may_fuse(users[0], _SUMS)):
        return
    if not divisor.is_a("Constant"):
        float_division.spell_out(module, quotient)
    elif divisor.is_a("ConstantFP") and _ORDINARY[0] < abs(divisor.real) < _ORDINARY[1]:
        (reciprocal,) = struct.unpack("f", struct.pack("f", 1 / divisor.real))
        builder, factor = Builder(quotient), llvm.ConstReal(divisor.type, reciprocal)
        if (product := builder.build(llvm.BuildFMul, dividend, factor)).is_a("Instruction"):
            llvm.SetFastMathFlags(product, flags)
        builder.replace(product)


@passes.each_function
def settle(module: Module, function: Value) -> None:
    """A sum takes in the product that has fewer uses, or else the first. The rest is rounded."""
    sums = [one for one in function.instructions if _may_fuse(one, _SUMS)]
    loops = blocks.loops(blocks.successors(function)).values() if sums else ()

    def suits(product: Value, total: Value) -> bool:
        """Taken into a loop, a product would keep two registers for one."""
        own, its = map(llvm.GetInstructionParent, (product, total))
        return own == its or not any((own in loop) != (its in loop) for loop in loops)

    choices = {
        total: [
            (len(part.users), place)
            for place, part in enumerate(total.operands)
            if _may_fuse(part, (Opcode.FMUL,)) and suits(part, total)
        ]
        for total in sums
    }
    for total, own in choices.items():
        if own:
            _fuse(module, total, min(own)[1])
    for one in list(function.instructions):
        if _may_fuse(one, (*_SUMS, Opcode.FMUL)):
            _round(one)


def _may_fuse(one: Value, opcodes: tuple[Opcode, ...]) -> bool:
    return one.opcode in opcodes and bool(llvm.GetFastMathFlags(one) & FastMath.ALLOW_CONTRACT)


def _round(one: Value) -> None:
    llvm.keep_only_flags(one, ~int(FastMath.ALLOW_CONTRACT))


def _fuse(module: Module, total: Value, place: int) -> None:
    builder, product, term = Builder(total), total.operands[place], total.operands[1 - place]
    left, right = product.operands
    if total.opcode == Opcode.FSUB and place:
        left = builder.build(llvm.BuildFNeg, left)
    elif total.opcode == Opcode.FSUB:
        term = builder.build(llvm.BuildFNeg, term)
    builder.replace(builder.call(module.intrinsic("llvm.fma", total.type), [left, right, term]))
    if not product.users:
        llvm.InstructionEraseFromParent(product)
