"""Random types and constants."""

import math
from dataclasses import dataclass
from itertools import count
from random import Random

from conformance.random.datatypes import (
    BOOL,
    INTEGERS,
    UCHAR,
    WIDTHS,
    Array,
    Number,
    Record,
    Type,
    assemble,
    number,
    parts,
)
from conformance.random.operations import FORMATS, largest
from conformance.random.tree import Node

_LARGEST_RECORD = 160  # several must fit in the 1,024 bytes of arguments that every device takes
EXTENSIONS = {
    "bits": ("cl_khr_extended_bit_ops", "cl_khr_integer_dot_product"),
    "halves": ("cl_khr_fp16",),
    "sub_groups": ("cl_khr_subgroups", "cl_khr_subgroup_ballot", "cl_khr_subgroup_shuffle"),
    "more_sub_groups": (  # with the last; PoCL has none of these
        "cl_khr_subgroup_extended_types",
        "cl_khr_subgroup_non_uniform_vote",
        "cl_khr_subgroup_non_uniform_arithmetic",
    ),
}
CXX = "CLC++2021"


@dataclass(frozen=True)
class Features:
    doubles: bool = True
    generic: bool = True  # the generic address space, and so OpenCL C 2.0 and C++
    long_atomics: bool = True
    constant_quotients: bool = True  # a constant may be divided by a constant zero, and dropped
    extensions: tuple[str, ...] = ()  # keys of EXTENSIONS


class Values(Random):
    """One kernel's random choices."""

    def __init__(self, seed: int, features: Features, standard: str) -> None:
        super().__init__(seed)
        self.prefix = f"k{seed}"
        self.features, self.extensions, self.standard = features, features.extensions, standard
        self.has_generic = features.generic and standard != "CL1.2"
        self._numbers = count()
        self.floats = ("float", "double") if features.doubles else ("float",)
        self._elements = (*INTEGERS, *self.floats, *self.floats)
        # A few types recur, so that not every operand needs a conversion.
        self._favourites = [self._any_number() for _ in range(3)]
        self._records: list[Record] = []

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def name(self, stem: str) -> str:
        return f"{stem}{next(self._numbers)}"

    def _any_number(self) -> Number:
        (lanes,) = self.choices(WIDTHS, (40, 12, 8, 10, 3, 1.5))
        return number(self.choice(self._elements), lanes)

    def number_type(self, lanes: int | None = None) -> Number:
        type = self.choice(self._favourites) if self.chance(0.6) else self._any_number()
        return type.with_lanes(lanes or type.lanes)

    def same_size(self, size: int) -> Number:
        """A type of so many bytes, all of which belong to its value."""
        every = (number(element, lanes) for element in self._elements for lanes in WIDTHS)
        fitting = [type for type in every if type.size == size and type.lanes != 3]
        return self.choices(fitting, [1 / type.lanes for type in fitting])[0]

    def object_type(self) -> Number | Record:
        if self.chance(0.6):
            return self.number_type()
        if not self._records or self.chance(0.6):
            self._records.append(self._record())
            return self._records[-1]
        return self.choice(self._records)

    def inner_type(self) -> Number | Record:
        """The type of an object that the host does not fill, which may so hold a `bool`."""
        if self.chance(0.82):
            return self.object_type()
        if self.chance(0.7):
            return BOOL
        fields = [BOOL, self.choice((self.number_type(), Array(BOOL, self.randint(2, 5))))]
        return self.record_of("struct", self.sample(fields, 2))

    def record_of(self, kind: str, fields: list[Type]) -> Record:
        return Record(self.name(f"{self.prefix}_{kind}"), kind, fields)

    def _record(self) -> Record:
        kind = self.choice(("struct", "struct", "packed", "union"))
        if kind == "union":
            size = self.choice((4, 8, 8, 16, 16, 32))
            members = [self.same_size(size).unsigned, self.same_size(size), Array(UCHAR, size)]
            return self.record_of(kind, members)
        while True:
            record = self.record_of(kind, [self._field(kind) for _ in range(self.randint(1, 3))])
            if record.size <= (40 if kind == "packed" else _LARGEST_RECORD):
                return record

    def _field(self, kind: str) -> Type:
        if self.chance(0.25):
            return Array(self.number_type(1 if self.chance(0.8) else 2), self.randint(2, 6))
        if kind == "struct" and self._records and self.chance(0.3):
            return self.choice(self._records)
        return self.number_type()

    def _integer(self, type: Number) -> int:
        kind = self.random()
        if type is BOOL:
            return int(kind < 0.5)
        if kind < 0.55:
            return type.wrap(self.getrandbits(type.bits))
        if kind < 0.75:
            return type.wrap(self.randint(-4, 20))
        if kind < 0.93:
            return type.wrap((1 << self.randrange(type.bits)) - self.randrange(2))
        return self.choice((type.lowest, type.highest))

    def _float(self, type: Number) -> float:
        precision, bottom, _ = FORMATS[type.element]
        kind = self.random()
        if kind < 0.3:
            size = self.randint(1, 64) / 4
        elif kind < 0.93:
            exponent = self.randint(-6, 12) if kind < 0.8 else self.randint(-30, 66)
            size = math.ldexp(self.getrandbits(precision), exponent - precision)
        else:
            least = 2.0 ** (bottom - precision + 1)
            size = self.choice((0.0, 0.0, math.inf, largest(type), 2.0**bottom, least, 2.0**31))
        return -size if self.chance(0.4) else size

    def literal(self, type: Type) -> Node:
        if not isinstance(type, Number):
            return Node("aggregate", type, tuple(self.literal(part) for _, part in parts(type)))
        lane = self._float if type.is_float else self._integer
        if self.chance(0.3):
            return Node("constant", type, (), (lane(type),) * type.lanes)
        return Node("constant", type, (), tuple(lane(type) for _ in range(type.lanes)))

    def content(self, type: Type) -> bytes:
        if isinstance(type, Number):
            return type.encode(self.literal(type).detail).ljust(type.size, b"\0")
        return assemble(type, [self.content(part) for _, part in parts(type)])
