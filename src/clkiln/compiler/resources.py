"""What a kernel takes of a device, and how many of its work-groups one compute unit holds."""

from collections.abc import Callable
from dataclasses import dataclass, field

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


@dataclass(frozen=True)
class ComputeUnit:
    """One kind of compute unit, running one kernel."""

    wave_size: int
    max_waves: int
    max_work_group_size: int
    # Given a group's waves and its added local memory: by resource, how many groups fit.
    group_limits: Callable[[int, int], dict[str, int]]


@dataclass(frozen=True)
class Resources:
    """None stands for a figure that the target does not give."""

    registers: int | None = None
    scalar_registers: int | None = None
    spills: int | None = None  # 32-bit values
    private_memory: int | None = None  # bytes for each work-item
    local_memory: int | None = None  # bytes for each work-group, less what arguments bring
    code_size: int | None = None
    wave_size: int | None = None
    details: dict[str, int] = field(default_factory=dict)  # under the vendor's own names


@dataclass(frozen=True)
class Measured:
    resources: Resources
    unit: ComputeUnit | None = None


def round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit


def occupancy(unit: ComputeUnit, size: int, local_memory: int = 0) -> Occupancy:
    waves = -(-size // unit.wave_size)
    limits = {SIZE: 0}
    if size <= unit.max_work_group_size:
        limits = {**unit.group_limits(waves, local_memory), WAVES: unit.max_waves // waves}
    groups = min(limits.values())
    fraction = groups * waves / unit.max_waves
    causes = [name for name, limit in limits.items() if limit == groups and fraction < 1]
    # When the slots left over are too few for one more group, nothing else is to blame.
    limited_by = (SIZE,) if WAVES in causes else tuple(causes)
    return Occupancy(size, groups, groups * waves, unit.max_waves, fraction, limited_by)
