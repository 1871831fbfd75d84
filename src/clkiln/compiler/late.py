"""How source comes to read a late value, and where an image then holds it.

The macro stands for a read of a constant table. Until a loader writes into it, each slot holds a
marker, which proves that its symbol led to the right place.
"""

import hashlib
import re
import struct
from collections.abc import Iterable, Sequence
from dataclasses import replace

from clkiln.bundle import late
from clkiln.bundle.errors import BundleError
from clkiln.bundle.model import Form, LateValue
from clkiln.compiler.errors import BuildError, UsageError, suggestion

TABLE = "__clkiln_late"
READ = "__clkiln_read_late"
PRELUDE = f'unsigned long {READ}(int) __asm("{READ}") __attribute__((const));\n#line 1\n'.encode()
USE_VARIANTS = "build a variant for each value instead"

Places = Sequence[Sequence[tuple[int, Form]]]  # for each value

_DECLARATION = re.compile(r"([A-Za-z_]\w*):(\w+)(?:=(.+))?", re.ASCII)
_UNSIGNED = {1: "char", 2: "short", 4: "int", 8: "long"}


def declared(text: str) -> LateValue:
    if not (found := _DECLARATION.fullmatch(text)):
        raise UsageError(f"--late takes NAME:type or NAME:type=default, not {text!r}")
    name, type_name, default = found.groups()
    if type_name not in late.TYPES:
        hint = suggestion(type_name, late.TYPES) or f"; choose from {', '.join(late.TYPES)}"
        raise UsageError(f"unknown type in --late {text}{hint}")
    try:
        return LateValue(name, type_name, late.encode(name, type_name, default) if default else b"")
    except BundleError as error:
        raise UsageError(str(error)) from None


def marker(slot: int) -> bytes:
    return hashlib.blake2b(b"late %d" % slot, digest_size=late.SIZE).digest()


def _macro(value: LateValue, bits: str) -> str:
    """No `#if` can take it, and no token can be pasted to it."""
    size = struct.calcsize(f"<{late.TYPES[value.type]}")
    narrow = f"(unsigned {_UNSIGNED[size]}){bits}"
    typed = f"(bool){narrow}" if value.type == "bool" else f"as_{value.type}({narrow})"
    return f"-D{value.name}=({typed})"


def macros(values: Iterable[LateValue]) -> list[str]:
    return [_macro(value, f"{READ}({slot})") for slot, value in enumerate(values)]


def constant_macros(values: Sequence[LateValue], given: Sequence[bytes] = ()) -> list[str]:
    """For source that another compiler reads. Without `given`, the digits are the markers'."""
    slots = given or map(marker, range(len(values)))
    digits = (late.spelled(slot, Form.DIGITS).decode() for slot in slots)
    return [_macro(value, f"0x{text}ul") for value, text in zip(values, digits, strict=True)]


def in_a_row(start: int | None, count: int) -> Places:
    """Those of a table in memory; none if the image lacks it."""
    return [] if start is None else [[(start + late.SIZE * n, Form.BYTES)] for n in range(count)]


def in_source(text: bytes, count: int) -> Places:
    patterns = (late.spelled(marker(slot), Form.DIGITS) for slot in range(count))
    return [[(found.start(), Form.DIGITS) for found in re.finditer(one, text)] for one in patterns]


def placed(values: Sequence[LateValue], places: Places, image: bytes) -> tuple[LateValue, ...]:
    """Raises unless the places hold their markers, and no copy of one lies anywhere else."""
    if len(places) != len(values):
        raise BuildError("this was not compiled from source with these --late options")
    for slot, (value, own) in enumerate(zip(values, places, strict=True)):
        spellings = {form: late.spelled(marker(slot), form) for form in Form}
        copies = sum(map(image.count, spellings.values()))
        if copies != len(own) or not all(image.startswith(spellings[f], at) for at, f in own):
            raise BuildError(f"the image does not hold the late value {value.name} where it should")
    return tuple(replace(v, places=tuple(own)) for v, own in zip(values, places, strict=True))
