"""Late values: numbers that a loader writes into its copy of an image."""

import math
import numbers
import re
import struct
from collections.abc import Mapping, Sequence
from typing import SupportsFloat

from .errors import BundleError
from .model import Form, LateValue

Value = SupportsFloat | str  # a number, or its text
Values = Mapping[str, Value]

# By type, its format for `struct`.
TYPES = {
    "char": "b",
    "uchar": "B",
    "short": "h",
    "ushort": "H",
    "int": "i",
    "uint": "I",
    "long": "q",
    "ulong": "Q",
    "half": "e",
    "float": "f",
    "double": "d",
    "bool": "?",
}
SIZE = 8  # bytes of any value, which has zeros above its own

_INTEGER = re.compile(r"([+-]?)(0x[\da-f]+|\d+)(?:ul?|lu?)?")
_REAL = re.compile(r"([+-]?(?:0x[\da-f.]+p[+-]?\d+|[\d.]+(?:e[+-]?\d+)?|nan|inf(?:inity)?))[fh]?")
_LONGEST_TEXT = 2000
# The plain types come first, since they are far quicker to test for.
_INTEGERS, _REALS = (int, numbers.Integral), (float, int, numbers.Real)


def parse(text: str) -> int | float | None:
    """A number as C spells it; None if the text is not one."""
    text = {"true": "1", "false": "0"}.get(plain := text.strip().lower(), plain)[:_LONGEST_TEXT]
    try:
        if found := _INTEGER.fullmatch(text):
            base = 16 if found[2].startswith("0x") else 8 if found[2].startswith("0") else 10
            return int(found[1] + found[2], base)
        if found := _REAL.fullmatch(text):
            return float.fromhex(found[1]) if "x" in text else float(found[1])
    except (ValueError, OverflowError):
        pass
    return None


def encode(name: str, type_name: str, value: Value) -> bytes:
    number = parse(value) if isinstance(value, str) else value
    if type(number).__name__ in ("bool", "bool_"):  # NumPy's is no number
        number = int(bool(number))
    layout = TYPES[type_name]
    try:
        if not isinstance(number, _REALS if layout in "efd" else _INTEGERS):
            raise TypeError
        overflowed = isinstance(value, str) and math.isinf(number) and "inf" not in value.lower()
        if overflowed or (layout == "?" and number not in (0, 1)):
            raise OverflowError
        return struct.pack(f"<{layout}", number).ljust(SIZE, b"\0")
    except (struct.error, TypeError, OverflowError):
        raise BundleError(
            f"the late value '{name}' is {_a(type_name)}, which {value} does not fit"
        ) from None


def decode(type_name: str, data: bytes) -> int | float:
    number: int | float = struct.unpack_from(f"<{TYPES[type_name]}", data)[0]
    return number


def _a(type_name: str) -> str:
    return f"an {type_name}" if type_name == "int" else f"a {type_name}"


def chosen(declared: Sequence[LateValue], given: Values, owner: object) -> list[bytes]:
    """Each declared value's bytes. `owner` is what messages call the program."""
    names = [one.name for one in declared]
    for name in given:
        if name not in names:
            known = f"its late values are {', '.join(names)}" if names else "it has none"
            raise BundleError(f"{owner} has no late value '{name}'; {known}")
    for one in declared:
        if one.name not in given and not one.default:
            raise BundleError(f"{owner} needs the late value '{one.name}', {_a(one.type)}")
    return [
        encode(one.name, one.type, given[one.name]) if one.name in given else one.default
        for one in declared
    ]


def is_known(declared: Sequence[LateValue]) -> bool:
    """False if a later version wrote these."""
    forms = {form for one in declared for _, form in one.places}
    return {one.type for one in declared} <= TYPES.keys() and all(form.known for form in forms)


def written(image: bytes, declared: Sequence[LateValue], values: Sequence[bytes]) -> bytes:
    copy = bytearray(image)
    for one, value in zip(declared, values, strict=True):
        for offset, form in one.places:
            data = spelled(value, form)
            if offset + len(data) > len(copy):
                raise BundleError(f"the bundle is damaged: '{one.name}' lies outside its image")
            copy[offset : offset + len(data)] = data
    return bytes(copy)


def spelled(value: bytes, form: Form) -> bytes:
    return value if form == Form.BYTES else value[::-1].hex().encode()
