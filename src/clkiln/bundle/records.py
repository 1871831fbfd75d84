"""Image descriptions and kernel tables as bytes.

They hold no offsets, so they can be signed, and copied between bundles as they are. Each item of a
list is a string of its own, and bytes after the last known field are ignored, so they can grow.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from struct import Struct, error, pack

from .errors import BundleError
from .model import (
    Argument,
    Comparison,
    Condition,
    Form,
    Image,
    Kernel,
    LateValue,
    Method,
    Scope,
    ValueType,
)

_U32 = Struct("<I")
_TWO, _THREE, _FOUR = Struct("<2I"), Struct("<3I"), Struct("<4I")
_MALFORMED = "the bundle is damaged: a record is malformed"


def encode(text: str) -> bytes:
    if "\0" in text:
        raise BundleError(f"a bundle cannot hold the NUL character in {text!r}")
    return text.encode("utf-8", "surrogateescape")


def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def strings(*items: bytes | str) -> bytes:
    encoded = (encode(item) if isinstance(item, str) else item for item in items)
    return b"".join(_U32.pack(len(item)) + item + b"\0" for item in encoded)


def string_list(items: Iterable[bytes]) -> bytes:
    listed = list(items)
    return _U32.pack(len(listed)) + strings(*listed)


class Cursor:
    """Reads fields in turn, and never past the end."""

    __slots__ = ("_data", "_position")

    def __init__(self, data: bytes, position: int = 0) -> None:
        self._data, self._position = data, position

    def numbers(self, layout: Struct) -> tuple[int, ...]:
        try:
            values = layout.unpack_from(self._data, self._position)
        except error:
            raise BundleError(_MALFORMED) from None
        self._position += layout.size
        return values

    def string(self) -> bytes:
        data, start = self._data, self._position + 4
        end = start + int.from_bytes(data[start - 4 : start], "little")
        if end >= len(data) or data[end]:
            raise BundleError(_MALFORMED)
        self._position = end + 1
        return data[start:end]

    @property
    def at_end(self) -> bool:
        return self._position == len(self._data)

    def text(self) -> str:
        return decode(self.string())

    def string_list(self) -> list[bytes]:
        return [self.string() for _ in range(self.numbers(_U32)[0])]


def pack_image(image: Image) -> bytes:
    optional = [
        (image.sub_group_size, _U32.pack(image.sub_group_size)),
        (image.late_values, string_list(map(_pack_late_value, image.late_values))),
        (image.premises, strings(image.premises)),
        (image.versions, strings(image.versions)),
    ]
    while optional and not optional[-1][0]:
        optional.pop()
    return (
        _TWO.pack(image.rank, image.method)
        + strings(image.target, image.kind, image.build_options)
        + string_list(map(_pack_condition, image.conditions))
        + b"".join(packed for _, packed in optional)
    )


def _pack_late_value(value: LateValue) -> bytes:
    places = string_list(_TWO.pack(*place) for place in value.places)
    return strings(value.name, value.type, value.default) + places


def _unpack_late_value(cursor: Cursor) -> LateValue:
    name, type_name, default = cursor.text(), cursor.text(), cursor.string()
    if len(default) not in (0, 8):
        raise BundleError(_MALFORMED)
    places = (Cursor(place).numbers(_TWO) for place in cursor.string_list())
    return LateValue(name, type_name, default, tuple((at, Form(form)) for at, form in places))


def _pack_condition(condition: Condition) -> bytes:
    is_text = condition.type == ValueType.STRING
    if any(isinstance(value, str) != is_text for value in condition.values):
        raise ValueError(f"the values of {condition} are not of its type")
    values = (encode(v) if isinstance(v, str) else pack("<Q", v) for v in condition.values)
    head = _FOUR.pack(condition.scope, condition.query, condition.type, condition.comparison)
    return head + string_list(values)


@lru_cache(maxsize=1024)  # the programs of a bundle share their descriptions
def unpack_image(description: bytes) -> Image:
    cursor = Cursor(description)
    rank, method = cursor.numbers(_TWO)
    target, kind, options = cursor.text(), cursor.text(), cursor.text()
    conditions = tuple(map(_unpack_condition, cursor.string_list()))
    sub_group_size = 0 if cursor.at_end else cursor.numbers(_U32)[0]
    late = (
        () if cursor.at_end else tuple(map(_unpack_late_value, map(Cursor, cursor.string_list())))
    )
    premises, versions = (b"" if cursor.at_end else cursor.string() for _ in range(2))
    rest = sub_group_size, late, premises, versions
    return Image(target, kind, rank, Method(method), conditions, options, *rest)


@lru_cache(maxsize=1024)  # and a vendor's targets share conditions
def _unpack_condition(data: bytes) -> Condition:
    cursor = Cursor(data)
    scope, query, value_type, comparison = cursor.numbers(_FOUR)
    raw = cursor.string_list()
    values: tuple[str, ...] | tuple[int, ...]
    if value_type in (ValueType.UINT32, ValueType.UINT64):
        if any(len(value) != 8 for value in raw):
            raise BundleError(_MALFORMED)
        values = tuple(int.from_bytes(value, "little") for value in raw)
    else:
        values = tuple(map(decode, raw))
    return Condition(query, ValueType(value_type), Comparison(comparison), values, Scope(scope))


def pack_kernels(kernels: Sequence[Kernel], *, with_attributes: bool = False) -> bytes:
    return string_list(
        strings(kernel.name)
        + _THREE.pack(*(kernel.required_work_group_size or (0, 0, 0)))
        + string_list(
            strings(a.name, a.type_name, a.kind, a.address_space, a.access, a.qualifiers)
            + _U32.pack(a.size)
            for a in kernel.arguments
        )
        + (_recorded_fields(kernel) if with_attributes else b"")
        for kernel in kernels
    )


def _recorded_fields(kernel: Kernel) -> bytes:
    effects = b"" if kernel.effects is None else _U32.pack(kernel.effects)
    effects += string_list(map(str.encode, kernel.pointees)) if kernel.pointees else b""
    return strings(kernel.attributes) + effects if kernel.attributes or effects else b""


def unpack_kernel_names(table: bytes) -> list[bytes]:
    return [Cursor(kernel).string() for kernel in Cursor(table).string_list()]


def unpack_kernels(table: bytes) -> tuple[Kernel, ...]:
    return tuple(_unpack_kernel(Cursor(kernel)) for kernel in Cursor(table).string_list())


def _unpack_kernel(cursor: Cursor) -> Kernel:
    name = cursor.text()
    x, y, z = cursor.numbers(_THREE)
    arguments = tuple(_unpack_argument(Cursor(item)) for item in cursor.string_list())
    return Kernel(name, arguments, (x, y, z) if x else None)


def _unpack_argument(cursor: Cursor) -> Argument:
    name, type_name, kind, space, access, qualifiers = (cursor.text() for _ in range(6))
    return Argument(name, type_name, kind, space, access, qualifiers, cursor.numbers(_U32)[0])
