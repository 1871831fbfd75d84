"""Converts a word's odd bytes to floats as bit fields.

LLVM picks out a byte by a permutation, and ptxas folds a field into the conversion. The two forms
run on different units, so using each for every other byte keeps both busy.
"""

from clkiln.compiler.ir import llvm
from clkiln.compiler.ir.builder import Builder
from clkiln.compiler.ir.enums import Opcode
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module


def convert_odd_bytes(module: Module) -> None:
    int32 = module.integer_type(32)
    for function in module.functions:
        for conversion in [each for each in function.instructions if _converts_odd_byte(each)]:
            vector, lane = conversion.operands[0].operands
            builder, (word, byte) = Builder(conversion), divmod(lane.integer, 4)
            words = llvm.VectorType(int32, vector.type.lanes // 4)
            whole = builder.build(llvm.BuildBitCast, vector, words)
            value = builder.build(llvm.BuildExtractElement, whole, module.int32(word))
            field = builder.assembly(f"bfe.u32 $0, $1, {8 * byte}, 8;", "=r,r", value)
            builder.replace(builder.build(llvm.BuildUIToFP, field, conversion.type))


def _converts_odd_byte(instruction: Value) -> bool:
    if instruction.opcode != Opcode.UITOFP:
        return False
    byte = instruction.operands[0]
    if not byte.is_a("ExtractElementInst") or byte.type.width != 8:
        return False
    vector, lane = byte.operands
    is_whole_words = vector.type.lanes % 4 == 0
    return is_whole_words and lane.is_a("ConstantInt") and lane.integer % 2 == 1
