"""New constants and instructions, in the LLVM child."""

import ctypes
from collections.abc import Sequence

from clkiln.compiler.ir import llvm
from clkiln.compiler.ir.llvm import Ref, Value


def integer(type_: Ref, value: int) -> Value:
    return llvm.get("ConstInt", type_, ctypes.c_ulonglong(value), False)


class Builder:
    """Inserts instructions before one that exists, with its source location."""

    def __init__(self, place: Value) -> None:
        self._place = place
        self._ref = llvm.get("CreateBuilderInContext", llvm.get("GetTypeContext", place.type))
        llvm.call("PositionBuilderBefore", self._ref, place)

    def build(self, operation: str, *arguments: object) -> Value:
        """Any `LLVMBuild` function whose last argument is the result's name."""
        return llvm.get(f"Build{operation}", self._ref, *arguments, b"")

    def call(self, function: Value, arguments: Sequence[Value]) -> Value:
        signature = llvm.get("GlobalGetValueType", function)
        call = self.build("Call2", signature, function, llvm.array(arguments), len(arguments))
        llvm.call("SetInstructionCallConv", call, llvm.number("GetFunctionCallConv", function))
        return call

    def assembly(self, text: str, constraints: str, operand: Value) -> Value:
        """Inline assembly with no side effect, whose result has its operand's type."""
        signature = llvm.get("FunctionType", operand.type, llvm.array([operand.type]), 1, False)
        strings = text.encode(), len(text), constraints.encode(), len(constraints)
        assembly = llvm.get("GetInlineAsm", signature, *strings, False, False, 0, False)
        return self.build("Call2", signature, assembly, llvm.array([operand]), 1)

    def store(self, value: Value, pointer: Value) -> Value:
        return llvm.get("BuildStore", self._ref, value, pointer)

    def copy(self, target: Value, source: Value, size: int, alignment: int) -> None:
        length = integer(
            llvm.get("Int64TypeInContext", llvm.get("GetTypeContext", target.type)), size
        )
        llvm.get("BuildMemCpy", self._ref, target, alignment, source, alignment, length)

    def replace(self, value: Value) -> None:
        """Erases the instruction that was the place, and gives its users `value`."""
        if self._place.users:
            llvm.call("ReplaceAllUsesWith", self._place, value)
        llvm.call("InstructionEraseFromParent", self._place)
