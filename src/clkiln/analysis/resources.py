"""What a kernel takes of a device. None stands for a figure that its target does not give."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from clkiln.analysis.occupancy import Model
from clkiln.compiler.spool import Spooled

Outputs = Mapping[str, Spooled]  # the stages that a build kept; a bundle has none


@dataclass(frozen=True)
class Resources:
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
    model: Model | None = None
