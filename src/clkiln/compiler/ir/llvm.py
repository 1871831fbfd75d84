"""A thin binding of LLVM's C API. It works only in the child that `Work.with_llvm` starts.

The child lives for one request, so nothing here is ever freed.
"""

import ctypes
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from ctypes import byref, c_char_p, c_double, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import NoReturn

from clkiln.compiler.ir.enums import Convention, Linkage, Predicate, TypeKind
from clkiln.compiler.ir.signatures import LIST, TEXT, Prototype, Ref, action, number, text

FUNCTION_ATTRIBUTES = -1  # the attribute index of a function itself; parameters count from 1

_KERNEL_CONVENTIONS = (Convention.PTX_KERNEL, Convention.SPIR_KERNEL, Convention.AMDGPU_KERNEL)
_RESET_OPTIONS = "_ZN4llvm2cl25ResetAllOptionOccurrencesEv"  # the C API can only add options
_COPY_FLAGS = "_ZN4llvm11Instruction17copyFastMathFlagsENS_13FastMathFlagsE"  # or flags
_library: ctypes.CDLL


def open_library(path: str) -> None:
    """Puts each function that this version of LLVM has in the place of its signature."""
    global _library
    _library = ctypes.CDLL(path)
    for name, declared in list(globals().items()):
        if isinstance(declared, Prototype) and hasattr(_library, f"LLVM{name}"):
            globals()[name] = declared.bind(_library[f"LLVM{name}"])


def set_options(words: Sequence[str]) -> None:
    """Replaces all options of the process. `passes.llvm_options` is the way to set some."""
    _library[_RESET_OPTIONS]()
    line = [word.encode() for word in ("clkiln", *words)]
    ParseCommandLineOptions(len(line), (c_char_p * len(line))(*line), None)


def keep_only_flags(instruction: "Value", kept: int) -> None:
    """Of its fast-math flags."""
    flags = GetFastMathFlags(instruction) & kept
    _library[_COPY_FLAGS](instruction, c_uint(flags))


def _object(*parameters: object) -> Callable[..., "Value"]:
    return Prototype(Value, parameters)


@functools.cache
def _class_test(name: str) -> Callable[..., "Value"]:
    return Prototype(Value, [Ref]).bind(_library[f"LLVMIsA{name}"])


def chain(first: "Value", following: Callable[..., "Value"]) -> list["Value"]:
    """One of LLVM's linked lists, copied, so that it may be changed while it is walked."""
    items = []
    while first:
        items.append(first)
        first = following(first)
    return items


def fail(message: str) -> NoReturn:
    """Ends the request as a tool would, with an error on standard error."""
    print(message if "error: " in message else f"error: {message}", file=sys.stderr)
    raise SystemExit(1)


class Value(Ref):
    """A reference with the accessors of `LLVMValueRef`."""

    @property
    def name(self) -> str:
        return GetValueName2(self).decode(errors="surrogateescape")

    def rename(self, name: str) -> None:
        SetValueName2(self, name.encode(errors="surrogateescape"))

    @property
    def type(self) -> "Value":
        return TypeOf(self)

    def is_a(self, kind: str) -> bool:
        return bool(_class_test(kind)(self))

    @property
    def operands(self) -> list["Value"]:
        return [GetOperand(self, index) for index in range(GetNumOperands(self))]

    @property
    def users(self) -> list["Value"]:
        return [GetUser(use) for use in chain(GetFirstUse(self), GetNextUse)]

    @property
    def callee(self) -> "Value":
        return GetOperand(self, GetNumOperands(self) - 1)

    @property
    def calls(self) -> list["Value"]:
        """Those of this function."""
        return [user for user in self.users if user.is_a("CallInst") and user.callee == self]

    @property
    def successors(self) -> list["Value"]:
        """The blocks that this instruction may go on to."""
        return [GetSuccessor(self, index) for index in range(GetNumSuccessors(self))]

    @property
    def incoming(self) -> dict["Value", "Value"]:
        """A phi's value for each block before it."""
        return {GetIncomingBlock(self, index): one for index, one in enumerate(self.operands)}

    def add_incoming(self, value: "Value", block: "Value") -> None:
        AddIncoming(self, byref(value), byref(block), 1)

    @property
    def integer(self) -> int:
        return ConstIntGetZExtValue(self)

    @property
    def real(self) -> float:
        return ConstRealGetDouble(self, byref(c_int()))

    @property
    def opcode(self) -> int:
        return GetInstructionOpcode(self)

    @property
    def predicate(self) -> Predicate:
        return Predicate(GetICmpPredicate(self))

    @property
    def kind(self) -> int:
        """A type's `TypeKind`."""
        return GetTypeKind(self)

    @property
    def element(self) -> "Value":
        return GetElementType(self)

    @property
    def scalar(self) -> "Value":
        """A vector type's element, and any other type itself."""
        return self.element if self.kind == TypeKind.VECTOR else self

    @property
    def lanes(self) -> int:
        """Those of a vector type, and 1 for any other."""
        return GetVectorSize(self) if self.kind == TypeKind.VECTOR else 1

    @property
    def value_type(self) -> "Value":
        """What a variable holds, or a function's signature."""
        return GlobalGetValueType(self)

    @property
    def width(self) -> int:
        """The bits of an integer type."""
        return GetIntTypeWidth(self)

    @property
    def is_declaration(self) -> bool:
        return bool(IsDeclaration(self))

    @property
    def is_kernel(self) -> bool:
        """Whether this function is a kernel that a host can name."""
        return (
            GetFunctionCallConv(self) in _KERNEL_CONVENTIONS
            and GetLinkage(self) not in (Linkage.INTERNAL, Linkage.PRIVATE)
            and not self.is_declaration
        )

    @property
    def parameters(self) -> list["Value"]:
        return chain(GetFirstParam(self), GetNextParam)

    @property
    def blocks(self) -> list["Value"]:
        return chain(GetFirstBasicBlock(self), GetNextBasicBlock)

    @property
    def instructions(self) -> Iterator["Value"]:
        for block in self.blocks:
            yield from chain(GetFirstInstruction(block), GetNextInstruction)

    @property
    def stack_slots(self) -> list["Value"]:
        entry = GetFirstBasicBlock(self)
        start = chain(GetFirstInstruction(entry), GetNextInstruction) if entry else []
        return [instruction for instruction in start if instruction.is_a("AllocaInst")]

    @property
    def function(self) -> "Value":
        """The function that this instruction stands in."""
        return GetBasicBlockParent(GetInstructionParent(self))

    @property
    def address_space(self) -> int:
        return GetPointerAddressSpace(self.type)

    @property
    def attached_metadata(self) -> dict[int, "Value"]:
        """The nodes of a function or a variable, by their kinds."""
        count = c_size_t()
        entries = GlobalCopyAllMetadata(self, byref(count))
        nodes = {}
        for index in range(count.value):
            kind = ValueMetadataEntriesGetKind(entries, index)
            nodes[kind] = ValueMetadataEntriesGetMetadata(entries, index)
        return nodes

    @property
    def attributes(self) -> list["Value"]:
        """Those of a function itself."""
        found = (Value * GetAttributeCountAtIndex(self, FUNCTION_ATTRIBUTES))()
        GetAttributesAtIndex(self, FUNCTION_ATTRIBUTES, found)
        return list(found)

    def attribute(self, name: str, index: int = FUNCTION_ATTRIBUTES) -> "Value":
        return GetEnumAttributeAtIndex(self, index, _attribute_kind(name))

    def add_attribute(self, name: str, index: int = FUNCTION_ATTRIBUTES, value: int = 0) -> None:
        context = GetTypeContext(self.type)
        attribute = CreateEnumAttribute(context, _attribute_kind(name), value)
        AddAttributeAtIndex(self, index, attribute)

    def remove_attribute(self, name: str, index: int = FUNCTION_ATTRIBUTES) -> None:
        RemoveEnumAttributeAtIndex(self, index, _attribute_kind(name))

    def string_attribute(self, name: bytes) -> str:
        stated = GetStringAttributeAtIndex(self, FUNCTION_ATTRIBUTES, name)
        return GetStringAttributeValue(stated).decode() if stated else ""

    def remove_string_attributes(self, *names: bytes) -> None:
        for name in names:
            RemoveStringAttributeAtIndex(self, FUNCTION_ATTRIBUTES, name)

    def remove_attribute_everywhere(self, name: str, index: int = FUNCTION_ATTRIBUTES) -> None:
        """From this function, and from each call of it."""
        self.remove_attribute(name, index)
        for user in self.users:
            if user.is_a("CallInst"):
                user.remove_call_attribute(name, index)

    def add_call_attribute(self, name: str) -> None:
        attribute = CreateEnumAttribute(GetTypeContext(self.type), _attribute_kind(name), 0)
        AddCallSiteAttribute(self, FUNCTION_ATTRIBUTES, attribute)

    def remove_call_attribute(self, name: str, index: int = FUNCTION_ATTRIBUTES) -> None:
        RemoveCallSiteEnumAttribute(self, index, _attribute_kind(name))

    def alignment(self, index: int) -> int:
        """What this function states of a pointer parameter, or 0."""
        stated = self.attribute("align", index)
        return GetEnumAttributeValue(stated) if stated else 0

    def call_alignment(self, index: int) -> int:
        """What this call states of a pointer argument, or 0."""
        stated = GetCallSiteEnumAttribute(self, index, _attribute_kind("align"))
        return GetEnumAttributeValue(stated) if stated else 0


@functools.cache
def type_text(type_: Ref) -> str:
    return PrintTypeToString(type_).decode(errors="replace")


def _attribute_kind(name: str) -> int:
    return GetEnumAttributeKindForName(name.encode())


def buffer_bytes(buffer: Ref) -> bytes:
    size = GetBufferSize(buffer)
    return ctypes.string_at(GetBufferStart(buffer), size)


# The functions that clkiln calls, by their names less `LLVM`. First, modules and their files.
ContextCreate = GetGlobalContext = CreatePassBuilderOptions = _object()
GetModuleContext = GetModuleDataLayout = CloneModule = WriteBitcodeToMemoryBuffer = _object(Ref)
ModuleCreateWithNameInContext = _object(c_char_p, Ref)
CreateMemoryBufferWithMemoryRangeCopy = _object(TEXT, c_char_p)
GetBufferStart, GetBufferSize = _object(Ref), number(Ref, result=c_size_t)
ParseIRInContext = number(Ref, Ref, c_void_p, c_void_p)
GetBitcodeModuleInContext2 = number(Ref, Ref, c_void_p)
LinkModules2, VerifyModule = number(Ref, Ref), number(Ref, c_int, c_void_p)
GetTarget = GetDataLayoutStr = GetErrorMessage = text(Ref)
PrintModuleToString = PrintValueToString = PrintTypeToString = text(Ref)
SetTarget = SetDataLayout = SetSection = action(Ref, c_char_p)
DisposeModule = DeleteFunction = DeleteGlobal = InstructionEraseFromParent = action(Ref)
InstructionRemoveFromParent = RemoveBasicBlockFromParent = DeleteBasicBlock = action(Ref)
AppendExistingBasicBlock = action(Ref, Ref)

# Passes and code generation
ParseCommandLineOptions = action(c_int, c_void_p, c_char_p)
PassBuilderOptionsSetSLPVectorization = SetIsNewDbgInfoFormat = action(Ref, c_int)
RunPasses = RunPassesOnFunction = _object(Ref, c_char_p, Ref, Ref)
InitializeNVPTXTargetInfo = InitializeNVPTXTarget = action()
InitializeNVPTXTargetMC = InitializeNVPTXAsmPrinter = action()
InitializeAMDGPUTargetInfo = InitializeAMDGPUTarget = InitializeAMDGPUTargetMC = action()
GetTargetFromName = _object(c_char_p)
CreateTargetMachine = _object(Ref, c_char_p, c_char_p, c_char_p, c_int, c_int, c_int)
TargetMachineEmitToMemoryBuffer = number(Ref, Ref, c_int, c_void_p, c_void_p)

# Walking
GetFirstFunction = GetNextFunction = GetFirstGlobal = GetNextGlobal = _object(Ref)
GetFirstGlobalAlias = GetNextGlobalAlias = GetFirstParam = GetNextParam = _object(Ref)
GetFirstBasicBlock = GetNextBasicBlock = GetFirstInstruction = GetNextInstruction = _object(Ref)
GetFirstUse = GetNextUse = GetUser = GetInstructionParent = GetBasicBlockParent = _object(Ref)
GetBasicBlockTerminator = GetParamParent = _object(Ref)
GetNamedFunction = GetNamedGlobal = _object(Ref, c_char_p)
GetNamedGlobalAlias = _object(Ref, TEXT)

# Types
TypeOf = GetTypeContext = GetElementType = GetReturnType = GlobalGetValueType = _object(Ref)
GetAllocatedType = GetGEPSourceElementType = _object(Ref)
VoidTypeInContext = FloatTypeInContext = DoubleTypeInContext = _object(Ref)
IntTypeInContext = PointerTypeInContext = ArrayType = VectorType = _object(Ref, c_uint)
FunctionType = StructTypeInContext = _object(Ref, LIST, c_int)
GetTypeKind = GetIntTypeWidth = GetVectorSize = GetArrayLength = number(Ref)
CountStructElementTypes = IsPackedStruct = GetPointerAddressSpace = number(Ref)
OffsetOfElement = number(Ref, Ref, c_uint, result=c_uint64)
ABISizeOfType = number(Ref, Ref, result=c_uint64)

# Constants
ConstNull = ConstAllOnes = GetUndef = GetInitializer = AliasGetAliasee = _object(Ref)
ConstInt, ConstIntGetZExtValue = _object(Ref, c_uint64, c_int), number(Ref, result=c_uint64)
ConstReal, GetConstOpcode = _object(Ref, c_double), number(Ref)
ConstVector, IsPoison = _object(LIST), number(Ref)
ConstAddrSpaceCast = ConstPointerCast = ConstPtrToInt = ConstBitCast = _object(Ref, Ref)
ConstArray = ConstNamedStruct = _object(Ref, LIST)
ConstStructInContext = _object(Ref, LIST, c_int)
ConstStringInContext2 = _object(Ref, TEXT, c_int)
ConstInBoundsGEP2 = _object(Ref, Ref, LIST)
GetInlineAsm = _object(Ref, TEXT, TEXT, c_int, c_int, c_int, c_int)
GetInlineAsmConstraintString = text(Ref, sized=True)
ConstIntToPtr, ConstRealGetDouble = _object(Ref, Ref), number(Ref, c_void_p, result=c_double)
GetValueName2 = GetAsString = GetInlineAsmAsmString = GetModuleInlineAsm = text(Ref, sized=True)

# Symbols and instructions
AddFunction = _object(Ref, c_char_p, Ref)
AddGlobalInAddressSpace = _object(Ref, Ref, c_char_p, c_uint)
LookupIntrinsicID, GetIntrinsicDeclaration = number(TEXT), _object(Ref, c_uint, LIST)
GetOperand = GetIncomingBlock = GetAggregateElement = StructGetTypeAtIndex = _object(Ref, c_uint)
GetNumOperands = GetInstructionOpcode = GetICmpPredicate = IsDeclaration = IsNull = number(Ref)
GetLinkage = GetAlignment = GetUnnamedAddress = IsGlobalConstant = GetVolatile = number(Ref)
SetLinkage = SetAlignment = SetUnnamedAddress = SetGlobalConstant = SetVolatile = action(Ref, c_int)
SetExternallyInitialized = SetVisibility = SetNSW = SetNUW = SetExact = action(Ref, c_int)
GetFunctionCallConv = GetFastMathFlags = CanValueUseFastMathFlags = number(Ref)
SetFunctionCallConv = SetInstructionCallConv = SetFastMathFlags = action(Ref, c_uint)
SetInitializer = SetComdat = ReplaceAllUsesWith = action(Ref, Ref)
SetValueName2, SetOperand = action(Ref, TEXT), action(Ref, c_uint, Ref)
AddIncoming = action(Ref, c_void_p, c_void_p, c_uint)
GetNumSuccessors = GetOrdering = GetNSW = IsExternallyInitialized = CountBasicBlocks = number(Ref)
GetNUW = GetNNeg = GetIsDisjoint = number(Ref)
GetMaskValue = number(Ref, c_uint)
GEPGetNoWrapFlags, GEPSetNoWrapFlags = number(Ref), action(Ref, c_uint)
GetSuccessor = GetMetadata = _object(Ref, c_uint)
SetSuccessor = SetMetadata = action(Ref, c_uint, Ref)

# Attributes
GetEnumAttributeKindForName, GetEnumAttributeValue = number(TEXT), number(Ref, result=c_uint64)
CreateEnumAttribute, GetTypeAttributeValue = _object(Ref, c_uint, c_uint64), _object(Ref)
GetEnumAttributeAtIndex = GetCallSiteEnumAttribute = _object(Ref, c_int, c_uint)
GetAttributeCountAtIndex, GetAttributesAtIndex = number(Ref, c_int), action(Ref, c_int, c_void_p)
AddAttributeAtIndex = AddCallSiteAttribute = action(Ref, c_int, Ref)
RemoveEnumAttributeAtIndex = RemoveCallSiteEnumAttribute = action(Ref, c_int, c_uint)
AddTargetDependentFunctionAttr = action(Ref, c_char_p, c_char_p)
GetStringAttributeAtIndex, GetStringAttributeValue = (
    _object(Ref, c_int, TEXT),
    text(Ref, sized=True),
)
RemoveStringAttributeAtIndex = action(Ref, c_int, TEXT)

# Metadata
GetMDKindIDInContext, GlobalCopyAllMetadata = number(Ref, TEXT), _object(Ref, c_void_p)
ValueMetadataEntriesGetKind = number(Ref, c_uint)
ValueMetadataEntriesGetMetadata = _object(Ref, c_uint)
GlobalSetMetadata = ReplaceMDNodeOperandWith = action(Ref, c_uint, Ref)
GlobalEraseMetadata, GlobalClearMetadata = action(Ref, c_uint), action(Ref)
AddNamedMetadataOperand, MetadataAsValue = action(Ref, c_char_p, Ref), _object(Ref, Ref)
MDStringInContext = MDStringInContext2 = _object(Ref, TEXT)
MDNodeInContext = MDNodeInContext2 = _object(Ref, LIST)
ValueAsMetadata = GetSubprogram = InstructionGetDebugLoc = DILocationGetScope = _object(Ref)
InstructionSetDebugLoc = SetSubprogram = action(Ref, Ref)
CreateDIBuilder, DIBuilderCreateExpression = _object(Ref), _object(Ref, c_void_p, c_size_t)
GetMetadataKind = GetDebugLocLine = GetDebugLocColumn = number(Ref)
GetNamedMetadataNumOperands = number(Ref, c_char_p)
GetNamedMetadataOperands = action(Ref, c_char_p, c_void_p)
GetMDString = GetDebugLocFilename = text(Ref, sized=True)

# Building. The text at the end is the result's name.
CreateBuilderInContext = BuildRetVoid = InstructionClone = _object(Ref)
AppendBasicBlockInContext = InsertBasicBlockInContext = _object(Ref, Ref, c_char_p)
PositionBuilderBefore = PositionBuilderAtEnd = InsertIntoBuilder = action(Ref, Ref)
BuildAlloca = BuildFreeze = BuildNeg = BuildFNeg = BuildNot = BuildPhi = _object(Ref, Ref, c_char_p)
BuildAdd = BuildSub = BuildMul = BuildSDiv = BuildUDiv = _object(Ref, Ref, Ref, c_char_p)
BuildAnd = BuildOr = BuildXor = BuildAShr = BuildLShr = _object(Ref, Ref, Ref, c_char_p)
BuildBitCast = BuildFPCast = BuildSExt = BuildTrunc = BuildUIToFP = _object(Ref, Ref, Ref, c_char_p)
BuildZExt = BuildIntToPtr = BuildPtrToInt = BuildPointerCast = _object(Ref, Ref, Ref, c_char_p)
BuildFDiv = _object(Ref, Ref, Ref, c_char_p)
BuildFMul = BuildLoad2 = BuildArrayAlloca = BuildExtractElement = _object(Ref, Ref, Ref, c_char_p)
BuildSelect = BuildInsertElement = BuildShuffleVector = _object(Ref, Ref, Ref, Ref, c_char_p)
BuildIntCast2 = BuildInsertValue = BuildStructGEP2 = _object(Ref, Ref, Ref, c_uint, c_char_p)
BuildCall2 = BuildGEP2 = BuildInBoundsGEP2 = _object(Ref, Ref, Ref, LIST, c_char_p)
BuildICmp = BuildFCmp = _object(Ref, c_int, Ref, Ref, c_char_p)
BuildRet = BuildBr = _object(Ref, Ref)
BuildCondBr, BuildMemSet = _object(Ref, Ref, Ref, Ref), _object(Ref, Ref, Ref, Ref, c_uint)
BuildAddrSpaceCast = BuildFPToSI = BuildFPToUI = _object(Ref, Ref, Ref, c_char_p)
BuildSwitch, AddCase = _object(Ref, Ref, Ref, c_uint), action(Ref, Ref, Ref)
BuildStore, BuildMemCpy = _object(Ref, Ref, Ref), _object(Ref, Ref, c_uint, Ref, c_uint, Ref)
