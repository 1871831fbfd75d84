"""AMD: figures from a code object's note, and occupancy from what its descriptors allocate."""

from dataclasses import dataclass

from clkiln.analysis.occupancy import GROUPS, LOCAL_MEMORY, REGISTERS, SCALAR_REGISTERS, round_up
from clkiln.analysis.resources import Measured, Outputs, Resources
from clkiln.backends.amd import code_object, machine_code
from clkiln.backends.amd.code_object import Allocation
from clkiln.backends.amd.steps import CODE_OBJECT
from clkiln.backends.amd.targets import PROCESSORS, Processor
from clkiln.compiler.work import Work

_DETAILS = (
    "vgpr_count agpr_count sgpr_count vgpr_spill_count sgpr_spill_count "
    "private_segment_fixed_size group_segment_fixed_size uses_dynamic_stack"
)
_LARGE_REGISTER_FILE = ("gfx1100", "gfx1101", "gfx1151", "gfx1200", "gfx1201", "gfx12-generic")
_WAVES_BY_SCALARS = ((80, 10), (88, 9), (100, 8))  # before RDNA; any more allow 7
_BARRIERS = 16
_WRITES_RETURN_ADDRESS = b"\x9e\xbe"  # the upper half of any SOP1 instruction that sets s30


@dataclass(frozen=True)
class _Unit:
    """A compute unit; on RDNA, the pair of them that forms a work-group processor."""

    processor: Processor
    allocation: Allocation
    scalars: int
    local_memory: int
    max_work_group_size: int

    @property
    def wave_size(self) -> int:
        return self.allocation.wave_size

    @property
    def _is_rdna(self) -> bool:
        return self.processor.wavefront_size == 32

    @property
    def _simds(self) -> int:
        return 2 if self._is_rdna and not self.allocation.spans_two_units else 4

    @property
    def _is_first_rdna(self) -> bool:
        return self.processor.name.startswith(("gfx101", "gfx10-1"))

    @property
    def max_waves(self) -> int:
        if self._is_rdna:
            return self._simds * (20 if self._is_first_rdna else 16)
        return self._simds * (8 if self.processor.shares_register_file else 10)

    def _register_file(self) -> tuple[int, int]:
        """The vector registers of a lane of one SIMD, and the unit in which they are given out."""
        if not self._is_rdna:
            return (512, 8) if self.processor.shares_register_file else (256, 4)
        total, unit = 1024, 8 if self._is_first_rdna else 16
        if self.processor.name in _LARGE_REGISTER_FILE:
            total, unit = 1536, 24
        return total * 32 // self.wave_size, unit * 32 // self.wave_size

    def group_limits(self, waves: int, local_memory: int) -> dict[str, int]:
        total, unit = self._register_file()
        limits = {
            REGISTERS: total // round_up(self.allocation.vectors, unit) * self._simds // waves
        }
        if not self._is_rdna:
            each = next((count for most, count in _WAVES_BY_SCALARS if self.scalars <= most), 7)
            limits[SCALAR_REGISTERS] = each * self._simds // waves
        units, capacity = 1 + self.allocation.spans_two_units, self.processor.local_memory
        if needed := round_up(self.local_memory + local_memory, capacity // 128):
            limits[LOCAL_MEMORY] = (
                units * max(capacity, 64 * 1024) // needed if needed <= capacity else 0
            )
        if waves > 1:
            limits[GROUPS] = units * _BARRIERS
        return limits


def _code_sizes(work: Work, image: bytes) -> dict[str, int]:
    """Of each kernel, with the functions that it calls."""
    sizes = {symbol.name: symbol.size for symbol in code_object.symbols(image)}
    if _WRITES_RETURN_ADDRESS not in image:  # so there is no call, and no need to disassemble
        return sizes
    functions = machine_code.functions(work, image)
    return sizes | {
        function.name: sum(part.size for part in machine_code.with_callees(function, functions))
        for function in functions.values()
    }


def measure(work: Work, image: bytes, outputs: Outputs) -> dict[str, Measured]:
    processor = PROCESSORS[work.target.name]
    image = work.stage(CODE_OBJECT)  # the oldest GPUs' images are text
    allocations = code_object.allocations(image, processor)
    sizes = _code_sizes(work, image)
    found = {}
    for note in code_object.kernel_notes(image):
        name = note[".name"]
        details = {key: int(note[f".{key}"]) for key in _DETAILS.split() if f".{key}" in note}
        spills = [details.get("vgpr_spill_count"), details.get("sgpr_spill_count")]
        resources = Resources(
            registers=note[".vgpr_count"],
            scalar_registers=note[".sgpr_count"],
            spills=None if None in spills else sum(filter(None, spills)),
            private_memory=note[".private_segment_fixed_size"],
            local_memory=note[".group_segment_fixed_size"],
            code_size=sizes.get(name) or None,
            wave_size=note[".wavefront_size"],
            details=details,
        )
        unit = _Unit(
            processor,
            allocations[name],
            note[".sgpr_count"],
            note[".group_segment_fixed_size"],
            note[".max_flat_workgroup_size"],
        )
        found[name] = Measured(resources, unit)
    return found
