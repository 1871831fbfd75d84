"""Where subnormals are flushed, `fabs` and `-` would flush or not, by how LLVM finds them used."""

from clkiln.compiler.ir import builtins, passes
from clkiln.compiler.ir.builder import Builder
from clkiln.compiler.ir.enums import TypeKind
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module


@passes.each_instruction
def keep_subnormals(module: Module, one: Value) -> None:
    is_size = builtins.called(one).name == "llvm.fabs.f32"
    if is_size or (one.is_a("UnaryOperator") and one.type.kind == TypeKind.FLOAT):
        flushes = one.function.string_attribute(b"denormal-fp-math-f32").startswith("preserve-sign")
        if flushes and not all(map(_flushes_anyway, one.users)):
            builder, text = Builder(one), f"{'abs' if is_size else 'neg'}.f32 $0, $1;"
            builder.replace(builder.assembly(text, "=f,f", one.operands[0]))


def _flushes_anyway(user: Value) -> bool:
    is_arithmetic = user.is_a("BinaryOperator") or user.is_a("FCmpInst")
    return is_arithmetic or builtins.called(user).name.startswith(("llvm.fma.", "llvm.fmuladd."))
