"""Takes the last of the liberties that relaxed mathematics gives, and then ends them.

From here on no bit of a result changes, so such a kernel can have specialised versions too.
"""

from clkiln.compiler.ir import builtins, llvm, passes
from clkiln.compiler.ir.builder import Builder
from clkiln.compiler.ir.enums import FastMath, Opcode, TypeKind
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module
from clkiln.compiler.ir.versions.floats import flags_of

_REORDER = FastMath.ALLOW_REORDERING
_ROOTS = "llvm.sqrt.", "llvm.nvvm.sqrt.approx."
_INVERSE_ROOTS: dict[int, str] = {
    TypeKind.FLOAT: "llvm.nvvm.rsqrt.approx.ftz.f",
    TypeKind.DOUBLE: "llvm.nvvm.rsqrt.approx.d",
}


def multiply_by_reciprocals(module: Module, may_approximate: bool) -> None:
    divisions = [
        one
        for one in module.instructions
        if one.opcode == Opcode.FDIV and flags_of(one) & FastMath.ALLOW_RECIPROCAL
    ]
    shared = {one for one in divisions if _has_sibling(one)}
    for division in divisions:
        builder, (dividend, divisor) = Builder(division), division.operands
        kind, unit = division.type.kind, llvm.ConstReal(division.type, 1)
        if kind == TypeKind.HALF or (kind == TypeKind.FLOAT and not may_approximate):
            continue
        if kind in _INVERSE_ROOTS and builtins.called(divisor).name.startswith(_ROOTS):
            factor = builder.call(module.intrinsic(_INVERSE_ROOTS[kind]), divisor.operands[:1])
        elif kind == TypeKind.FLOAT:
            factor = builder.call(module.intrinsic("llvm.nvvm.rcp.approx.ftz.f"), [divisor])
        elif division in shared:
            factor = builder.build(llvm.BuildFDiv, unit, divisor)
        else:
            continue
        if dividend != unit:
            factor = _with_flags(
                builder.build(llvm.BuildFMul, dividend, factor), flags_of(division)
            )
        builder.replace(factor)
    module.run_passes("function(early-cse,loop-mssa(licm),adce)")


def _has_sibling(division: Value) -> bool:
    block, divisor = llvm.GetInstructionParent(division), division.operands[1]
    return not divisor.is_a("Constant") and any(
        one != division
        and one.opcode == Opcode.FDIV
        and (llvm.GetInstructionParent(one), one.operands[1]) == (block, divisor)
        for one in divisor.users
    )


def _with_flags(one: Value, flags: int) -> Value:
    if one.is_a("Instruction"):
        llvm.SetFastMathFlags(one, flags)
    return one


@passes.each_call(lambda builtin: builtin.name.startswith("llvm.fmuladd."))
def join_factors(module: Module, call: Value) -> None:
    product, outer = call.operands[:2]
    if product.opcode == Opcode.FMUL and flags_of(call) & flags_of(product) & _REORDER:
        variable, inner = product.operands
        if inner.is_a("ConstantFP") and outer.is_a("ConstantFP"):
            llvm.SetOperand(call, 0, variable)
            llvm.SetOperand(call, 1, Builder(call).build(llvm.BuildFMul, inner, outer))


@passes.each_instruction
def end(module: Module, one: Value) -> None:
    if flags_of(one):
        llvm.keep_only_flags(one, FastMath.ALLOW_CONTRACT)
