"""Load conditions that several back ends use, and the OpenCL queries behind them."""

from clkiln.bundle.model import Comparison, Condition, Scope, ValueType

DEVICE_VENDOR_ID = 0x1001
DEVICE_ADDRESS_BITS = 0x100D
DEVICE_IMAGE_SUPPORT = 0x1016
DEVICE_LOCAL_MEM_SIZE = 0x1023
DEVICE_NAME = 0x102B
DRIVER_VERSION = 0x102D
DEVICE_VERSION = 0x102F
DEVICE_EXTENSIONS = 0x1030
DEVICE_IL_VERSION = 0x105B
PLATFORM_VERSION = 0x0901
PLATFORM_NAME = 0x0902


def text_is(query: int, *values: str, scope: Scope = Scope.DEVICE) -> Condition:
    return Condition(query, ValueType.STRING, Comparison.EQUAL, values, scope)


def number_is(query: int, *values: int) -> Condition:
    return Condition(query, ValueType.UINT32, Comparison.EQUAL, values)


def number_at_least(query: int, least: int) -> Condition:
    return Condition(query, ValueType.UINT32, Comparison.AT_LEAST, (least,))


def version_at_least(query: int, least: str) -> Condition:
    return Condition(query, ValueType.STRING, Comparison.VERSION_AT_LEAST, (least,))


def has_extension(*any_of: str) -> Condition:
    return Condition(DEVICE_EXTENSIONS, ValueType.STRING, Comparison.HAS_WORD, any_of)
