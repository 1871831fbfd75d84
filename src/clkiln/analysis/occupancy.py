"""How many work-groups one compute unit holds at once, and what keeps it from holding more."""

from dataclasses import dataclass
from typing import Protocol

REGISTERS, SCALAR_REGISTERS, LOCAL_MEMORY = "registers", "scalar registers", "local memory"
WAVES, GROUPS, SIZE = "waves", "work-groups", "work-group size"


@dataclass(frozen=True)
class Occupancy:
    work_group_size: int
    groups: int
    waves: int
    max_waves: int
    fraction: float
    limited_by: tuple[str, ...]  # empty when the unit is full


class Model(Protocol):
    """One kernel on one kind of compute unit."""

    @property
    def wave_size(self) -> int: ...

    @property
    def max_waves(self) -> int: ...

    @property
    def max_work_group_size(self) -> int: ...

    def group_limits(self, waves: int, local_memory: int) -> dict[str, int]:
        """By resource, how many groups of this many waves fit, with this much added memory."""
        ...


def round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit


def occupancy(model: Model, size: int, local_memory: int = 0) -> Occupancy:
    waves = -(-size // model.wave_size)
    limits = {SIZE: 0}
    if size <= model.max_work_group_size:
        limits = {**model.group_limits(waves, local_memory), WAVES: model.max_waves // waves}
    groups = min(limits.values())
    fraction = groups * waves / model.max_waves
    causes = [name for name, limit in limits.items() if limit == groups and fraction < 1]
    # When the slots left over are too few for one more group, nothing else is to blame.
    limited_by = (SIZE,) if WAVES in causes else tuple(causes)
    return Occupancy(size, groups, groups * waves, model.max_waves, fraction, limited_by)
