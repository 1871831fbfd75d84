"""printf, as calls of the driver's vprintf with formats that it understands.

vprintf takes its format and strings from global memory, and its arguments packed in a buffer. It
garbles vectors, so they become lists of scalars here. It reads 32 arguments at most, so a longer
call is printed in parts, between which other work-items may print, as OpenCL allows.
"""

import itertools
import re
from collections.abc import Iterator

from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.errors import Unsupported
from clkiln.compiler.ir import llvm, survey
from clkiln.compiler.ir.builder import Builder, integer
from clkiln.compiler.ir.llvm import Module, TypeKind, Value

RUNTIME = "vprintf"

_MOST_ARGUMENTS = 32
_CONVERSION = re.compile(
    rb"%(?P<layout>[-+ #0]*\d*(?:\.\d*)?)(?:v(?P<lanes>\d+))?(?P<length>hh|hl|h|ll|l|z|t)?"
    rb"(?P<kind>[diouxXaAeEfFgGcsp%])"
)
_BITS = {b"hh": 8, b"h": 16, b"l": 64, b"ll": 64, b"z": 64, b"t": 64}
_GLOBAL_SPACE, _CONSTANT_SPACE = 1, 4
_UNSIGNED_LESS, _SIGNED_LESS = 36, 40


def lower(module: Module) -> None:
    function = module.function("printf")
    if function and function.is_declaration:
        rewriter = _Rewriter(module, function.users)
        for call in reversed(function.users):
            rewriter.rewrite(call)


def _holds_text(variable: Value) -> bool:
    type_ = llvm.get("GlobalGetValueType", variable)
    while llvm.type_kind(type_) == TypeKind.ARRAY:
        type_ = llvm.get("GetElementType", type_)
    is_char = (
        llvm.type_kind(type_) == TypeKind.INTEGER and llvm.number("GetIntTypeWidth", type_) == 8
    )
    return is_char and variable.address_space == _CONSTANT_SPACE and not variable.is_declaration


def _literal(pointer: Value) -> bytes | None:
    if not (pointer.is_a("GlobalVariable") and _holds_text(pointer)):
        return None
    data = llvm.get("GetInitializer", pointer)
    if data.is_a("ConstantAggregateZero"):
        return b""
    return (
        llvm.text("GetAsString", data).split(b"\0")[0] if data.is_a("ConstantDataArray") else None
    )


def _parts(text: bytes, values: list[Value]) -> Iterator[tuple[bytes, list[Value]]]:
    ends = [found.end() for found in _CONVERSION.finditer(text) if found["kind"] != b"%"]
    cuts = [0, *ends[_MOST_ARGUMENTS - 1 : -1 : _MOST_ARGUMENTS], len(text)]
    for number, (start, end) in enumerate(itertools.pairwise(cuts)):
        yield text[start:end], values[number * _MOST_ARGUMENTS : (number + 1) * _MOST_ARGUMENTS]


def _refuse(call: Value, reason: str) -> Unsupported:
    return Unsupported(Diagnostic("error", f"printf in {call.function.name!r}: {reason}"))


class _Rewriter:
    def __init__(self, module: Module, calls: list[Value]) -> None:
        self._module = module
        context = module.context
        self._int32, self._int64 = (llvm.get("IntTypeInContext", context, n) for n in (32, 64))
        self._pointer = llvm.get("PointerTypeInContext", context, 0)
        signature = llvm.get("FunctionType", self._int32, llvm.array([self._pointer] * 2), 2, False)
        if taken := module.function(RUNTIME):  # by a helper of the program's own
            taken.rename(f"{RUNTIME}$own")
        self._runtime = llvm.get("AddFunction", module.ref, RUNTIME.encode(), signature)
        self._copies: dict[Value, Value] = {}
        # The strings that a computed pointer could lead to.
        self._indirect = [
            variable
            for variable in module.variables
            if _holds_text(variable) and not set(variable.users) <= set(calls)
        ]
        self._buffers: dict[Value, Value] = {}
        most = max((sum(map(self._lane_count, call.operands)) for call in calls), default=0)
        self._buffer_type = llvm.get("ArrayType", self._int64, most)

    @staticmethod
    def _lane_count(value: Value) -> int:
        return (
            llvm.number("GetVectorSize", value.type)
            if llvm.type_kind(value.type) == TypeKind.VECTOR
            else 1
        )

    def rewrite(self, call: Value) -> None:
        format_, *arguments, _ = call.operands
        builder = Builder(call)
        if (text := _literal(format_)) is not None:
            parts = _parts(*self._expand(builder, call, text, iter(arguments)))
            calls = [(self._format(part), values) for part, values in parts]
        elif any(llvm.type_kind(argument.type) == TypeKind.VECTOR for argument in arguments):
            raise _refuse(call, "vectors need a format that is known at compile time")
        elif len(arguments) > _MOST_ARGUMENTS:
            reason = f"over {_MOST_ARGUMENTS} arguments need a format that is known at compile time"
            raise _refuse(call, reason)
        else:
            values = [self._untyped(builder, call, argument) for argument in arguments]
            calls = [(self._string(builder, call, format_), values)]
        zero = statuses = integer(self._int32, 0)
        for format_, values in calls:
            status = builder.call(self._runtime, [format_, self._packed(builder, call, values)])
            statuses = builder.build("Or", statuses, status)
        # OpenCL's printf gives 0 or -1, not a count.
        failed = builder.build("ICmp", _SIGNED_LESS, statuses, zero)
        builder.replace(builder.build("SExt", failed, self._int32))

    def _format(self, text: bytes) -> Value:
        data = llvm.get("ConstStringInContext2", self._module.context, text, len(text), False)
        return self._in_global_memory(data)

    def _expand(
        self, builder: Builder, call: Value, text: bytes, arguments: Iterator[Value]
    ) -> tuple[bytes, list[Value]]:
        values: list[Value] = []

        def convert(found: re.Match[bytes]) -> bytes:
            if found["kind"] == b"%":
                return found[0]
            argument = next(arguments, None)
            if argument is None or self._lane_count(argument) != int(found["lanes"] or 1):
                raise _refuse(call, f"{found[0].decode()} has no argument of its width")
            lanes = [argument]
            if found["lanes"]:
                indices = (integer(self._int32, n) for n in range(int(found["lanes"])))
                lanes = [builder.build("ExtractElement", argument, index) for index in indices]
            values.extend(self._scalar(builder, call, lane, found) for lane in lanes)
            wide = found["kind"] in b"diouxX" and _BITS.get(found["length"]) == 64
            return b",".join([b"%" + found["layout"] + b"l" * wide + found["kind"]] * len(lanes))

        if stray := re.search(rb"%[^%]{0,3}", _CONVERSION.sub(b"", text)):
            raise _refuse(call, f"OpenCL C has no conversion {stray[0].decode('latin-1')!r}")
        return _CONVERSION.sub(convert, text), values

    def _scalar(self, builder: Builder, call: Value, value: Value, found: re.Match[bytes]) -> Value:
        wanted, kind = found["kind"], llvm.type_kind(value.type)
        if wanted in b"aAeEfFgG" and kind in (TypeKind.HALF, TypeKind.FLOAT, TypeKind.DOUBLE):
            return builder.build(
                "FPCast", value, llvm.get("DoubleTypeInContext", self._module.context)
            )
        if wanted == b"s" and kind == TypeKind.POINTER:
            return self._string(builder, call, value)
        if kind == TypeKind.POINTER and wanted in b"pdiouxX":
            value, kind = builder.build("PtrToInt", value, self._int64), TypeKind.INTEGER
        if kind != TypeKind.INTEGER or wanted not in b"pcdiouxX":
            raise _refuse(call, f"{found[0].decode()} has an argument of another type")
        bits = 64 if wanted == b"p" else _BITS.get(found["length"], 32)
        for width in (bits, max(bits, 32)):
            type_ = llvm.get("IntTypeInContext", self._module.context, width)
            value = builder.build("IntCast2", value, type_, wanted in b"di")
        return value

    def _untyped(self, builder: Builder, call: Value, value: Value) -> Value:
        if (
            llvm.type_kind(value.type) == TypeKind.POINTER
            and value.address_space == _CONSTANT_SPACE
        ):
            return self._string(builder, call, value)
        return value

    def _string(self, builder: Builder, call: Value, pointer: Value) -> Value:
        """The pointer as vprintf can follow it. Constant memory has no generic address."""
        if pointer.address_space != _CONSTANT_SPACE:
            return builder.build("PointerCast", pointer, self._pointer)
        if pointer.is_a("GlobalVariable"):
            return self._copy(pointer)
        if pointer.is_a("Argument") and call.function.is_kernel:
            raise _refuse(call, "a format or a %s must be a string of the program, not a buffer")
        address = builder.build("PtrToInt", pointer, self._int64)
        result = llvm.get("ConstNull", self._pointer)
        byte = llvm.get("Int8TypeInContext", self._module.context)
        for text in self._indirect:
            offset = builder.build("Sub", address, builder.build("PtrToInt", text, self._int64))
            size = integer(self._int64, survey.variable_size(self._module, text))
            inside = builder.build("ICmp", _UNSIGNED_LESS, offset, size)
            moved = builder.build("GEP2", byte, self._copy(text), llvm.array([offset]), 1)
            result = builder.build("Select", inside, moved, result)
        return result

    def _copy(self, variable: Value) -> Value:
        if variable not in self._copies:
            self._copies[variable] = self._in_global_memory(llvm.get("GetInitializer", variable))
        return self._copies[variable]

    def _in_global_memory(self, data: Value) -> Value:
        module = self._module.ref
        variable = llvm.get("AddGlobalInAddressSpace", module, data.type, b"_$text", _GLOBAL_SPACE)
        llvm.call("SetInitializer", variable, data)
        llvm.call("SetLinkage", variable, llvm.PRIVATE_LINKAGE)
        return llvm.get("ConstAddrSpaceCast", variable, self._pointer)

    def _packed(self, builder: Builder, call: Value, values: list[Value]) -> Value:
        if call.function not in self._buffers:
            start = Builder(next(call.function.instructions))
            self._buffers[call.function] = start.build("Alloca", self._buffer_type)
        buffer = self._buffers[call.function]
        types = llvm.array([value.type for value in values])
        layout = llvm.get("StructTypeInContext", self._module.context, types, len(values), False)
        for index, value in enumerate(values):
            builder.store(value, builder.build("StructGEP2", layout, buffer, index))
        return buffer
