"""The members of LLVM's C enums that clkiln asks for."""

from enum import IntEnum, IntFlag


class TypeKind(IntEnum):
    VOID = 0
    HALF = 1
    FLOAT = 2
    DOUBLE = 3
    INTEGER = 8
    STRUCT = 10
    ARRAY = 11
    POINTER = 12
    VECTOR = 13
    HANDLE = 20  # an image, a sampler or an event of SPIR's


class Opcode(IntEnum):
    RETURN = 1
    BRANCH = 2
    SWITCH = 3
    ADD = 8
    FADD = 9
    SUB = 10
    FSUB = 11
    MUL = 12
    FMUL = 13
    UDIV = 14
    SDIV = 15
    FDIV = 16
    UREM = 17
    SREM = 18
    FREM = 19
    SHL = 20
    LSHR = 21
    ASHR = 22
    AND = 23
    OR = 24
    XOR = 25
    ALLOCA = 26
    LOAD = 27
    STORE = 28
    ELEMENT_ADDRESS = 29
    TRUNC = 30
    ZEXT = 31
    SEXT = 32
    FPTOUI = 33
    FPTOSI = 34
    UITOFP = 35
    SITOFP = 36
    FPTRUNC = 37
    PTRTOINT = 39
    INTTOPTR = 40
    BITCAST = 41
    ICMP = 42
    PHI = 44
    CALL = 45
    SELECT = 46
    EXTRACTELEMENT = 50
    INSERTELEMENT = 51
    SHUFFLE = 52
    INSERTVALUE = 54
    COMPARE_EXCHANGE = 56
    ATOMIC = 57
    SPACE_CAST = 60
    FREEZE = 68


class Predicate(IntEnum):
    """Of integer comparisons."""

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


class FloatPredicate(IntEnum):
    """Only the last is true of a NaN."""

    EQUAL = 1
    GREATER = 2
    LESS = 4
    UNORDERED = 8


class Linkage(IntEnum):
    EXTERNAL = 0
    AVAILABLE_EXTERNALLY = 1
    LINK_ONCE_ODR = 3
    WEAK = 5
    APPENDING = 7
    INTERNAL = 8
    PRIVATE = 9


class Convention(IntEnum):
    PTX_KERNEL = 71
    SPIR_FUNCTION = 75
    SPIR_KERNEL = 76
    AMDGPU_KERNEL = 91


class MetadataKind(IntEnum):
    EXPRESSION = 6
    FILE = 15
    SUBPROGRAM = 17
    BLOCK = 18
    INCLUDED_BLOCK = 19


class FastMath(IntFlag):
    ALLOW_REORDERING = 1 << 0
    NO_NANS = 1 << 1
    NO_INFS = 1 << 2
    ALLOW_RECIPROCAL = 1 << 4
    ALLOW_CONTRACT = 1 << 5
    APPROXIMATE = 1 << 6
