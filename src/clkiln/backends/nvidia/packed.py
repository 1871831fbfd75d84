"""What keeps arithmetic on halves and on packed bytes in the GPU's own instructions."""

from clkiln.compiler.ir import llvm
from clkiln.compiler.ir.builder import Builder
from clkiln.compiler.ir.enums import Opcode, TypeKind
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module


def half_arithmetic(module: Module) -> list[Value]:
    return [
        instruction
        for function in module.functions
        for instruction in function.instructions
        if instruction.type.scalar.kind == TypeKind.HALF and not instruction.is_a("LoadInst")
    ]


def divide_exactly(module: Module, instructions: list[Value]) -> None:
    """LLVM would divide halves as it does floats, which is approximate."""
    wide = llvm.FloatTypeInContext(module.context)

    def quotient(builder: Builder, *operands: Value) -> Value:
        widened = [builder.build(llvm.BuildFPCast, operand, wide) for operand in operands]
        exact = builder.call(module.intrinsic("llvm.nvvm.div.rn.f"), widened)
        return builder.build(llvm.BuildFPCast, exact, operands[0].type)

    for division in [each for each in instructions if each.opcode == Opcode.FDIV]:
        builder, result = Builder(division), llvm.GetUndef(division.type)
        if division.type.kind != TypeKind.VECTOR:
            builder.replace(quotient(builder, *division.operands))
            continue
        for lane in map(module.int32, range(division.type.lanes)):
            pair = (builder.build(llvm.BuildExtractElement, one, lane) for one in division.operands)
            result = builder.build(llvm.BuildInsertElement, result, quotient(builder, *pair), lane)
        builder.replace(result)


def accumulate_dot_products(module: Module) -> None:
    """The instruction adds its product to a third operand, for nothing."""
    dots = [each for each in module.functions if each.name.startswith("llvm.nvvm.idp4a")]
    for call in [call for each in dots for call in each.users]:
        left, right, sum_, dot = call.operands
        if llvm.IsNull(sum_) and len(call.users) == 1 and call.users[0].opcode == Opcode.ADD:
            builder = Builder(addition := call.users[0])
            (other,) = (operand for operand in addition.operands if operand != call)
            builder.replace(builder.call(dot, [left, right, other]))
            llvm.InstructionEraseFromParent(call)
