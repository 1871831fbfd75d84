"""Facts about a kernel's launches, on which a version of that kernel may rely."""

from dataclasses import dataclass, replace

ALIGNMENT = 16  # bytes: the widest load of any GPU
MOST_RESIDENT = 32  # groups on a compute unit
MOST_SIZE = (1 << 63) - 1

_SHAPE = "choose_group", "items", "items_apart", "resident_groups", "least_size", "most_size"

Group = tuple[int, int, int]


@dataclass(frozen=True)
class Facts:
    """An argument goes by its name, or by its number from 0."""

    kernel: str
    values: tuple[tuple[str, int], ...] = ()
    multiples: tuple[tuple[str, int], ...] = ()  # of powers of two
    distinct: tuple[str, ...] = ()  # buffers that overlap no other argument
    aligned: tuple[str, ...] = ()
    group: Group | None = None
    zero_offset: bool = False
    choose_group: Group | None = None  # for a launch that leaves it to the driver
    items: Group | None = None  # that each thread does; `choose_group` then counts threads
    items_apart: bool = False
    resident_groups: int = 0  # for which a compute unit must have the registers
    least_size: int = 0  # of a launch, in work-items
    most_size: int = 0
    tuned_on: str = ""
    recorded: bool = False

    @property
    def in_code(self) -> "Facts":
        """Those that change the kernel."""
        own = replace(self, least_size=0, most_size=0, tuned_on="", recorded=False)
        return own if self.items else replace(own, choose_group=None)

    @property
    def is_shaped(self) -> bool:
        """Whether it says how to fill an NVIDIA GPU, which suits only some sizes of launch."""
        return bool(self.items or self.resident_groups)

    @property
    def unshaped(self) -> "Facts":
        return self.shaped_as(Facts(self.kernel))

    def shaped_as(self, other: "Facts") -> "Facts":
        return replace(self, **{name: getattr(other, name) for name in _SHAPE})

    @property
    def sizes(self) -> tuple[int, int]:
        return self.least_size, self.most_size or MOST_SIZE

    @property
    def changes_code(self) -> bool:
        return self.in_code != Facts(self.kernel)

    @property
    def is_empty(self) -> bool:
        return not (self.changes_code or self.choose_group)
