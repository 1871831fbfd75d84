"""What a bundle holds, apart from how it is stored."""

from dataclasses import dataclass, field, replace
from enum import IntEnum, IntFlag
from typing import Self


class Rank(IntEnum):
    """The order of choice, lowest first. A back end adds 0 to 999 to order images within a tier."""

    EXACT = 0
    COMPATIBLE = 1000
    VENDOR_IL = 2000  # from here on the driver has to compile
    SPIRV = 3000
    SPIR = 4000
    SOURCE = 5000


class Code(IntEnum):
    """A number in the file. A newer bundle may hold one that this version has no name for."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        if not isinstance(value, int):
            return None
        member = int.__new__(cls, value)
        member._name_, member._value_ = f"UNKNOWN_{value}", value
        return member

    @property
    def known(self) -> bool:
        return not self._name_.startswith("UNKNOWN_")


class Method(Code):
    """Which `clCreateProgramWith...` takes an image."""

    BINARY = 0
    IL = 1
    SOURCE = 2


class Scope(Code):
    DEVICE = 0
    PLATFORM = 1


class Query(IntEnum):
    """OpenCL's own queries of a platform or a device. A vendor's stay with its back end."""

    PLATFORM_VERSION = 0x0901
    PLATFORM_NAME = 0x0902
    PLATFORM_EXTENSIONS = 0x0904
    DEVICE_VENDOR_ID = 0x1001
    DEVICE_ADDRESS_BITS = 0x100D
    DEVICE_IMAGE_SUPPORT = 0x1016
    DEVICE_LOCAL_MEM_SIZE = 0x1023
    DEVICE_COMPILER_AVAILABLE = 0x1028
    DEVICE_NAME = 0x102B
    DEVICE_VENDOR = 0x102C
    DRIVER_VERSION = 0x102D
    DEVICE_VERSION = 0x102F
    DEVICE_EXTENSIONS = 0x1030
    DEVICE_PLATFORM = 0x1031
    DEVICE_OPENCL_C_VERSION = 0x103D
    DEVICE_MAX_READ_WRITE_IMAGE_ARGS = 0x104C
    DEVICE_MAX_ON_DEVICE_QUEUES = 0x1051
    DEVICE_MAX_PIPE_ARGS = 0x1055
    DEVICE_IL_VERSION = 0x105B
    DEVICE_MAX_NUM_SUB_GROUPS = 0x105C


class ValueType(Code):
    STRING = 0
    UINT32 = 1
    UINT64 = 2


class Comparison(Code):
    EQUAL = 0
    AT_LEAST = 1
    HAS_WORD = 2
    CONTAINS = 3
    EQUAL_BEFORE_COLON = 4
    VERSION_AT_LEAST = 5  # the value is a prefix and a dotted version, such as `SPIR-V_1.2`


@dataclass(frozen=True)
class Condition:
    """Holds when the answer to an OpenCL info query compares true with any of the values."""

    query: int
    type: ValueType
    comparison: Comparison
    values: tuple[str, ...] | tuple[int, ...]
    scope: Scope = Scope.DEVICE


@dataclass(frozen=True)
class Argument:
    """A kernel argument, as `clGetKernelArgInfo` describes it. Stripping empties the names."""

    name: str
    type_name: str
    kind: str  # value, pointer, image, sampler, pipe or queue
    address_space: str  # private, global, constant or local
    access: str = "none"  # none, read_only, write_only or read_write
    qualifiers: str = ""  # any of const, restrict and volatile, with spaces between
    size: int = 0  # bytes that the host passes for a value; 0 for the other kinds


class KernelEffect(IntFlag):
    """What a kernel may do or compute with, as far as it matters to a check of its launches."""

    PRINTS = 1
    VARIABLES = 2  # at program scope, and not constant
    ENQUEUES = 4
    ATOMICS = 8
    HALVES = 16
    FLOATS = 32
    DOUBLES = 64


@dataclass(frozen=True)
class Kernel:
    name: str
    arguments: tuple[Argument, ...] = ()
    required_work_group_size: tuple[int, int, int] | None = None
    # As CL_KERNEL_ATTRIBUTES gives them. Only a recorded program's table keeps them.
    attributes: str = field(default="", compare=False, repr=False)
    effects: int | None = field(default=None, compare=False, repr=False)  # likewise, where known
    # With the effects: for each argument, a type such as `float*` that says what it leads to.
    pointees: tuple[str, ...] = field(default=(), compare=False, repr=False)

    def without_names(self) -> "Kernel":
        arguments = (replace(argument, name="", type_name="") for argument in self.arguments)
        return replace(self, arguments=tuple(arguments), pointees=())


class Form(Code):
    """How a late value stands in an image."""

    BYTES = 0  # eight, little-endian
    DIGITS = 1  # sixteen, hexadecimal


@dataclass(frozen=True)
class LateValue:
    name: str
    type: str
    default: bytes = b""  # empty if a load must give the value
    places: tuple[tuple[int, Form], ...] = ()  # by offset in the image


@dataclass(frozen=True)
class Image:
    """How to choose and create one image. Its bytes travel beside it."""

    target: str
    kind: str  # a label for people and tools, such as cubin; loaders never branch on it
    rank: int
    method: Method
    conditions: tuple[Condition, ...] = ()
    build_options: str = ""
    sub_group_size: int = 0  # of all its kernels; 0 where the driver chooses
    late_values: tuple[LateValue, ...] = ()
    premises: bytes = field(default=b"", repr=False)  # of a recorded program, for the interposer
    versions: bytes = field(default=b"", repr=False)  # if it has those, and no general kernel

    @property
    def is_tailored(self) -> bool:
        """Whether one driver takes it in place of the portable image, which ranks next."""
        return self.rank + 1 in (Rank.SPIRV, Rank.SPIR)
