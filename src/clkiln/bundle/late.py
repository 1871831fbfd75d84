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
_BYTES = Form.BYTES  # which is slow to look up
_PACKERS = {
    name: struct.Struct(f"<{layout}{SIZE - struct.calcsize('<' + layout)}x").pack
    for name, layout in TYPES.items()
}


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
    try:
        # A load's whole cost is a few hundred microseconds, so plain numbers go straight through.
        is_plain = type(value) in (int, float) and type_name != "bool"
        return _PACKERS[type_name](value if is_plain else _number(type_name, value))
    except (struct.error, TypeError, OverflowError):
        raise BundleError(
            f"the late value '{name}' is {_a(type_name)}, which {value} does not fit"
        ) from None


def _number(type_name: str, value: Value) -> numbers.Real:
    """Refuses what `struct` would take and should not."""
    number = parse(value) if isinstance(value, str) else value
    if type(number).__name__ in ("bool", "bool_"):  # NumPy's is no number
        number = int(bool(number))
    if not isinstance(number, numbers.Real):
        raise TypeError
    if isinstance(value, str) and math.isinf(number) and "inf" not in value.lower():
        raise OverflowError
    if type_name == "bool" and not (isinstance(number, numbers.Integral) and number in (0, 1)):
        raise OverflowError
    return number


def decode(type_name: str, data: bytes) -> int | float:
    number: int | float = struct.unpack_from(f"<{TYPES[type_name]}", data)[0]
    return number


def _a(type_name: str) -> str:
    return f"an {type_name}" if type_name == "int" else f"a {type_name}"


def chosen(declared: Sequence[LateValue], given: Values, owner: object) -> list[bytes]:
    """Each declared value's bytes. `owner` is what messages call the program."""
    values, unused = [], dict(given)
    for one in declared:
        is_given = one.name in unused
        values.append(encode(one.name, one.type, unused.pop(one.name)) if is_given else one.default)
    if unused:
        names = ", ".join(one.name for one in declared)
        known = f"its late values are {names}" if names else "it has none"
        raise BundleError(f"{owner} has no late value '{next(iter(unused))}'; {known}")
    if not all(values):
        one = declared[values.index(b"")]
        raise BundleError(f"{owner} needs the late value '{one.name}', {_a(one.type)}")
    return values


def is_known(declared: Sequence[LateValue]) -> bool:
    """False if a later version wrote these."""
    forms = {form for one in declared for _, form in one.places}
    return {one.type for one in declared} <= TYPES.keys() and all(form.known for form in forms)


def written(image: bytes, declared: Sequence[LateValue], values: Sequence[bytes]) -> bytes:
    copy = bytearray(image)
    for one, value in zip(declared, values, strict=True):
        for offset, form in one.places:
            data = spelled(value, form)
            if (end := offset + len(data)) > len(image):
                raise BundleError(f"the bundle is damaged: '{one.name}' lies outside its image")
            copy[offset:end] = data
    return bytes(copy)


def spelled(value: bytes, form: Form) -> bytes:
    return value if form == _BYTES else value[::-1].hex().encode()
