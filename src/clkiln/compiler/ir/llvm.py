"""A thin binding of LLVM's C API. It works only in the child that `Work.with_llvm` starts.

`call`, `get`, `number` and `text` reach any function of the API, by its name less `LLVM`. The
child lives for one request, so nothing here is ever freed.
"""

import ctypes
import enum
import functools
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

EXTERNAL_LINKAGE = 0
LINK_ONCE_ODR_LINKAGE = 3
INTERNAL_LINKAGE = 8
PRIVATE_LINKAGE = 9
ALLOW_CONTRACT = 1 << 5  # of the fast-math flags
FUNCTION_ATTRIBUTES = -1  # the attribute index of a function itself; parameters count from 1

_KERNEL_CONVENTIONS = (71, 76, 91)  # ptx_kernel, spir_kernel, amdgpu_kernel
_SPIR_FUNCTION_CONVENTION = 75
_RETURN_STATUS = 2
_api: ctypes.CDLL


def open_library(path: str) -> None:
    global _api
    _api = ctypes.CDLL(path)


class TypeKind(enum.IntEnum):
    """The members of `LLVMTypeKind` that are asked for."""

    HALF = 1
    FLOAT = 2
    DOUBLE = 3
    INTEGER = 8
    STRUCT = 10
    ARRAY = 11
    POINTER = 12
    VECTOR = 13


class Opcode(enum.IntEnum):
    """The members of `LLVMOpcode` that are asked for."""

    SWITCH = 3
    ADD = 8
    FADD = 9
    SUB = 10
    FSUB = 11
    MUL = 12
    FMUL = 13
    UDIV = 14
    SDIV = 15
    UREM = 17
    SREM = 18
    SHL = 20
    LSHR = 21
    ASHR = 22
    AND = 23
    OR = 24
    XOR = 25
    LOAD = 27
    STORE = 28
    TRUNC = 30
    ZEXT = 31
    SEXT = 32
    FPTOUI = 33
    FPTOSI = 34
    UITOFP = 35
    SITOFP = 36
    PTRTOINT = 39
    INTTOPTR = 40
    BITCAST = 41
    ICMP = 42
    PHI = 44
    CALL = 45
    SELECT = 46
    INSERTELEMENT = 51
    FREEZE = 68


class Predicate(enum.IntEnum):
    """`LLVMIntPredicate`."""

    EQ = 32
    NE = 33
    UGT = 34
    UGE = 35
    ULT = 36
    ULE = 37
    SGT = 38
    SGE = 39
    SLT = 40
    SLE = 41


class Ref(ctypes.c_void_p):
    """Any LLVM object. A null one is false."""

    def __hash__(self) -> int:
        return hash(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ref) and self.value == other.value


@functools.cache
def _function(name: str, result: Any) -> Any:
    function = _api[f"LLVM{name}"]
    function.restype = result
    return function


def call(name: str, *arguments: object) -> None:
    _function(name, None)(*arguments)


def get(name: str, *arguments: object) -> "Value":
    result: Value = _function(name, Value)(*arguments)
    return result


def number(name: str, *arguments: object, kind: Any = ctypes.c_int) -> int:
    return int(_function(name, kind)(*arguments))


def text(name: str, *arguments: object) -> bytes:
    """For functions that return a string and store its length through their last argument."""
    length = ctypes.c_size_t()
    start = get(name, *arguments, ctypes.byref(length))
    return ctypes.string_at(start, length.value) if start else b""


def printed(value: Ref) -> str:
    return ctypes.string_at(get("PrintValueToString", value)).decode(errors="replace")


@functools.cache
def type_text(type_: Ref) -> str:
    return ctypes.string_at(get("PrintTypeToString", type_)).decode(errors="replace")


def type_kind(type_: Ref) -> int:
    return number("GetTypeKind", type_)


def array(items: Sequence[Ref]) -> ctypes.Array[Ref]:
    return (Ref * len(items))(*items)


def chain(first: str, following: str, owner: Ref) -> list["Value"]:
    """One of LLVM's linked lists, copied, so that it may be changed while it is walked."""
    items = []
    item = get(first, owner)
    while item:
        items.append(item)
        item = get(following, item)
    return items


def fail(message: str) -> NoReturn:
    """Ends the request as a tool would, with an error on standard error."""
    print(message if "error: " in message else f"error: {message}", file=sys.stderr)
    raise SystemExit(1)


class Value(Ref):
    """A reference with the accessors of `LLVMValueRef`."""

    @property
    def name(self) -> str:
        return text("GetValueName2", self).decode(errors="surrogateescape")

    def rename(self, name: str) -> None:
        encoded = name.encode(errors="surrogateescape")
        call("SetValueName2", self, encoded, len(encoded))

    @property
    def type(self) -> "Value":
        return get("TypeOf", self)

    def is_a(self, kind: str) -> bool:
        return bool(get(f"IsA{kind}", self))

    @property
    def operands(self) -> list["Value"]:
        return [get("GetOperand", self, index) for index in range(number("GetNumOperands", self))]

    @property
    def users(self) -> list["Value"]:
        return [get("GetUser", use) for use in chain("GetFirstUse", "GetNextUse", self)]

    @property
    def integer(self) -> int:
        return number("ConstIntGetZExtValue", self, kind=ctypes.c_ulonglong)

    @property
    def opcode(self) -> int:
        return number("GetInstructionOpcode", self)

    @property
    def predicate(self) -> Predicate:
        return Predicate(number("GetICmpPredicate", self))

    @property
    def width(self) -> int:
        """The bits of an integer type."""
        return number("GetIntTypeWidth", self)

    @property
    def is_declaration(self) -> bool:
        return bool(number("IsDeclaration", self))

    @property
    def is_kernel(self) -> bool:
        """Whether this function is a kernel that a host can name."""
        return (
            number("GetFunctionCallConv", self) in _KERNEL_CONVENTIONS
            and number("GetLinkage", self) not in (INTERNAL_LINKAGE, PRIVATE_LINKAGE)
            and not self.is_declaration
        )

    @property
    def parameters(self) -> list["Value"]:
        return chain("GetFirstParam", "GetNextParam", self)

    @property
    def instructions(self) -> Iterator["Value"]:
        for block in chain("GetFirstBasicBlock", "GetNextBasicBlock", self):
            yield from chain("GetFirstInstruction", "GetNextInstruction", block)

    @property
    def function(self) -> "Value":
        """The function that this instruction stands in."""
        return get("GetBasicBlockParent", get("GetInstructionParent", self))

    @property
    def address_space(self) -> int:
        return number("GetPointerAddressSpace", self.type)

    @property
    def attached_metadata(self) -> dict[int, "Value"]:
        """The nodes of a function or a variable, by their kinds."""
        count = ctypes.c_size_t()
        entries = get("GlobalCopyAllMetadata", self, ctypes.byref(count))
        nodes = {}
        for index in range(count.value):
            kind = number("ValueMetadataEntriesGetKind", entries, index)
            nodes[kind] = get("ValueMetadataEntriesGetMetadata", entries, index)
        return nodes

    def attribute(self, name: str, index: int = FUNCTION_ATTRIBUTES) -> "Value":
        return get("GetEnumAttributeAtIndex", self, index, _attribute_kind(name))

    def add_attribute(self, name: str, index: int = FUNCTION_ATTRIBUTES, value: int = 0) -> None:
        context = get("GetTypeContext", self.type)
        attribute = get("CreateEnumAttribute", context, _attribute_kind(name), value)
        call("AddAttributeAtIndex", self, index, attribute)

    def remove_attribute(self, name: str, index: int = FUNCTION_ATTRIBUTES) -> None:
        call("RemoveEnumAttributeAtIndex", self, index, _attribute_kind(name))

    def remove_attribute_everywhere(self, name: str, index: int = FUNCTION_ATTRIBUTES) -> None:
        """From this function, and from each call of it."""
        self.remove_attribute(name, index)
        for user in self.users:
            if user.is_a("CallInst"):
                user.remove_call_attribute(name, index)

    def remove_call_attribute(self, name: str, index: int = FUNCTION_ATTRIBUTES) -> None:
        call("RemoveCallSiteEnumAttribute", self, index, _attribute_kind(name))

    def alignment(self, index: int) -> int:
        """What this function states of a pointer parameter, or 0."""
        stated = self.attribute("align", index)
        return number("GetEnumAttributeValue", stated) if stated else 0


def _attribute_kind(name: str) -> int:
    return number("GetEnumAttributeKindForName", name.encode(), len(name))


def _buffer(data: bytes, name: str) -> Value:
    return get("CreateMemoryBufferWithMemoryRangeCopy", data, len(data), name.encode())


def buffer_bytes(buffer: Ref) -> bytes:
    size = number("GetBufferSize", buffer, kind=ctypes.c_size_t)
    return ctypes.string_at(get("GetBufferStart", buffer), size)


class Module:
    def __init__(self, ref: Ref) -> None:
        self.ref = ref
        self.context = get("GetModuleContext", ref)

    @classmethod
    def parse(cls, data: bytes, context: Ref | None = None, name: str = "job.ll") -> "Module":
        """Reads bitcode or text."""
        module, message = Ref(), ctypes.c_char_p()
        outputs = ctypes.byref(module), ctypes.byref(message)
        context = context or get("GetGlobalContext")
        if number("ParseIRInContext", context, _buffer(data, name), *outputs):
            fail((message.value or b"").decode(errors="replace"))
        return cls(module)

    @classmethod
    def parse_lazily(cls, data: bytes, context: Ref | None = None) -> "Module":
        """Reads bitcode, and each function's body only when it is linked."""
        module = Ref()
        context = context or get("GetGlobalContext")
        if number("GetBitcodeModuleInContext2", context, _buffer(data, ""), ctypes.byref(module)):
            fail("a builtin library is damaged; run `clkiln cache clear`")
        return cls(module)

    @property
    def functions(self) -> list[Value]:
        return chain("GetFirstFunction", "GetNextFunction", self.ref)

    @property
    def variables(self) -> list[Value]:
        return chain("GetFirstGlobal", "GetNextGlobal", self.ref)

    @property
    def aliases(self) -> list[Value]:
        return chain("GetFirstGlobalAlias", "GetNextGlobalAlias", self.ref)

    @property
    def kernels(self) -> list[Value]:
        return [function for function in self.functions if function.is_kernel]

    def function(self, name: str) -> Value:
        return get("GetNamedFunction", self.ref, name.encode(errors="surrogateescape"))

    def alias(self, name: str) -> Value:
        encoded = name.encode(errors="surrogateescape")
        return get("GetNamedGlobalAlias", self.ref, encoded, len(encoded))

    def intrinsic(self, name: str, *types: Value) -> Value:
        identity = number("LookupIntrinsicID", name.encode(), len(name))
        return get("GetIntrinsicDeclaration", self.ref, identity, array(types), len(types))

    def declare(self, name: str, result: Ref, parameters: Sequence[Ref]) -> Value:
        """The function of this name, which is declared as clang would if it is new."""
        if not (function := self.function(name)):
            signature = get("FunctionType", result, array(parameters), len(parameters), False)
            function = get("AddFunction", self.ref, name.encode(), signature)
            if ctypes.string_at(get("GetTarget", self.ref)).startswith(b"spir"):
                call("SetFunctionCallConv", function, _SPIR_FUNCTION_CONVENTION)
        return function

    def integer_type(self, width: int) -> Value:
        return get("IntTypeInContext", self.context, width)

    def int32(self, value: int) -> Value:
        return get("ConstInt", self.integer_type(32), ctypes.c_ulonglong(value), False)

    def size_of(self, type_: Ref) -> int:
        layout = get("GetModuleDataLayout", self.ref)
        return number("ABISizeOfType", layout, type_, kind=ctypes.c_ulonglong)

    def metadata_kind(self, name: str) -> int:
        return number("GetMDKindIDInContext", self.context, name.encode(), len(name))

    def metadata(self, function: Value, name: str) -> list[str | int]:
        """The strings and integers of a node attached to a function; empty if there is none."""
        node = function.attached_metadata.get(self.metadata_kind(name))
        return [
            item.integer if item.is_a("ConstantInt") else text("GetMDString", item).decode()
            for item in (get("MetadataAsValue", self.context, node).operands if node else ())
        ]

    def set_metadata(self, function: Value, name: str, strings: Sequence[str]) -> None:
        encoded = [string.encode() for string in strings]
        items = [get("MDStringInContext2", self.context, item, len(item)) for item in encoded]
        node = get("MDNodeInContext2", self.context, array(items), len(items))
        call("GlobalSetMetadata", function, self.metadata_kind(name), node)

    def link(self, other: "Module") -> None:
        """Takes in `other`, which is used up. Its linkonce functions come only where needed."""
        if number("LinkModules2", self.ref, other.ref):
            fail("the modules cannot be linked")

    def run_passes(
        self, pipeline: str, machine: Ref | None = None, vectorise: bool = False
    ) -> None:
        options = get("CreatePassBuilderOptions")
        call("PassBuilderOptionsSetSLPVectorization", options, vectorise)
        if error := get("RunPasses", self.ref, pipeline.encode(), machine, options):
            fail(ctypes.string_at(get("GetErrorMessage", error)).decode())

    def verify(self) -> None:
        message = ctypes.c_char_p()
        if number("VerifyModule", self.ref, _RETURN_STATUS, ctypes.byref(message)):
            fail(f"invalid LLVM IR: {(message.value or b'').decode(errors='replace')}")

    def bitcode(self) -> bytes:
        return buffer_bytes(get("WriteBitcodeToMemoryBuffer", self.ref))

    def text(self) -> bytes:
        return ctypes.string_at(get("PrintModuleToString", self.ref))


@functools.cache
def library(path: Path) -> Module:
    """A bitcode library, read lazily into a context of its own. Each request gets it unused."""
    return Module.parse_lazily(path.read_bytes(), get("ContextCreate"))
