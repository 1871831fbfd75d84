"""New constants and instructions, in the LLVM child."""

from collections.abc import Callable, Sequence

from clkiln.compiler.ir import llvm
from clkiln.compiler.ir.enums import Predicate, TypeKind
from clkiln.compiler.ir.llvm import Value


def integer(type_: Value, value: int) -> Value:
    return llvm.ConstInt(type_, value, False)


def splat(type_: Value, value: int) -> Value:
    """An integer, or a vector that has it in every lane."""
    lane = llvm.ConstInt(type_.scalar, value, value < 0)
    return lane if type_ == type_.scalar else llvm.ConstVector([lane] * type_.lanes)


class Builder:
    """Inserts instructions before one that exists, with its source location."""

    def __init__(self, place: Value) -> None:
        self._place = place
        self._ref = llvm.CreateBuilderInContext(llvm.GetTypeContext(place.type))
        if not place.is_a("BasicBlock"):
            llvm.PositionBuilderBefore(self._ref, place)

    @classmethod
    def after(cls, instruction: Value) -> "Builder":
        place = llvm.GetNextInstruction(instruction)
        while place.is_a("PHINode"):
            place = llvm.GetNextInstruction(place)
        return cls(place)

    @classmethod
    def at_start(cls, function: Value) -> "Builder":
        """After its stack slots."""
        return cls(next(one for one in function.instructions if not one.is_a("AllocaInst")))

    @classmethod
    def at_end(cls, block: Value) -> "Builder":
        """Appends to a block, with no source location."""
        builder = cls(block)
        builder.go_to(block)
        return builder

    def go_to(self, block: Value) -> None:
        """From here on, it appends to that block."""
        llvm.PositionBuilderAtEnd(self._ref, block)

    def clone(self, original: Value, operands: Sequence[Value]) -> Value:
        copy = llvm.InstructionClone(original)
        for index, operand in enumerate(operands):
            llvm.SetOperand(copy, index, operand)
        place = llvm.InstructionGetDebugLoc(original)
        llvm.InsertIntoBuilder(self._ref, copy)
        llvm.InstructionSetDebugLoc(copy, place)
        return copy

    def build(self, operation: Callable[..., Value], *arguments: object) -> Value:
        """Any `Build` function whose last argument is the result's name."""
        return operation(self._ref, *arguments, b"")

    def compare(self, predicate: Predicate, left: Value, right: Value) -> Value:
        return self.build(llvm.BuildICmp, predicate, left, right)

    def call(self, function: Value, arguments: Sequence[Value]) -> Value:
        signature = function.value_type
        call = self.build(llvm.BuildCall2, signature, function, arguments)
        llvm.SetInstructionCallConv(call, llvm.GetFunctionCallConv(function))
        return call

    def assembly(
        self, text: str, constraints: str, operand: Value, result: Value | None = None
    ) -> Value:
        """Inline assembly with no side effect. By default its result has its operand's type."""
        signature = llvm.FunctionType(result or operand.type, [operand.type], False)
        assembly = llvm.GetInlineAsm(signature, text.encode(), constraints.encode(), 0, 0, 0, 0)
        return self.build(llvm.BuildCall2, signature, assembly, [operand])

    def branch(self, condition: Value, taken: Value, otherwise: Value) -> Value:
        return llvm.BuildCondBr(self._ref, condition, taken, otherwise)

    def jump(self, block: Value) -> Value:
        return llvm.BuildBr(self._ref, block)

    def switch(self, number: Value, otherwise: Value, blocks: Sequence[Value]) -> None:
        """Goes to the block with that index."""
        switch = llvm.BuildSwitch(self._ref, number, otherwise, len(blocks))
        for index, block in enumerate(blocks):
            llvm.AddCase(switch, integer(number.type, index), block)

    def finish(self) -> None:
        llvm.BuildRetVoid(self._ref)

    def move(self, instruction: Value) -> None:
        llvm.InstructionRemoveFromParent(instruction)
        llvm.InsertIntoBuilder(self._ref, instruction)

    def load(self, slot: Value) -> Value:
        return self.build(llvm.BuildLoad2, llvm.GetAllocatedType(slot), slot)

    def give_back(self, value: Value) -> None:
        """Returns from the function, with nothing after a call that gives nothing."""
        if value.type.kind == TypeKind.VOID:
            llvm.BuildRetVoid(self._ref)
        else:
            llvm.BuildRet(self._ref, value)

    def store(self, value: Value, pointer: Value) -> Value:
        return llvm.BuildStore(self._ref, value, pointer)

    def copy(self, target: Value, source: Value, size: Value, alignment: int) -> None:
        llvm.BuildMemCpy(self._ref, target, alignment, source, alignment, size)

    def fill(self, slot: Value, byte: Value, size: Value) -> None:
        llvm.BuildMemSet(self._ref, slot, byte, size, llvm.GetAlignment(slot))

    def replace(self, value: Value) -> None:
        """Erases the instruction that was the place, and gives its users `value`."""
        if self._place.users:
            llvm.ReplaceAllUsesWith(self._place, value)
        llvm.InstructionEraseFromParent(self._place)
