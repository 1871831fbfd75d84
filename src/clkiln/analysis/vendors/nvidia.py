"""NVIDIA: figures from a cubin and from ptxas's report, and occupancy as the driver has it."""

import io
import math
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from clkiln.analysis.dialects import sass
from clkiln.analysis.listing import Listing
from clkiln.analysis.occupancy import GROUPS, LOCAL_MEMORY, REGISTERS, round_up
from clkiln.analysis.resources import Measured, Outputs, Resources
from clkiln.backends.nvidia.steps import USAGE
from clkiln.backends.nvidia.targets import generation
from clkiln.compiler.work import Work
from clkiln.toolchain.components import COMPONENTS

_WARP, _REGISTER_UNIT, _REGISTER_FILE, _MAX_THREADS = 32, 256, 64 * 1024, 1024
_RESERVED_SHARED, _MAX_SHARED = 1024, 48 * 1024
# The attributes in .nv.info sections.
_MAX_THREADS_ATTRIBUTE, _FRAME_SIZE, _STACK_SIZE, _REGISTER_COUNT = 0x05, 0x11, 0x12, 0x2F
_SIZED_FORMAT = 4
_SPILLS = re.compile(r"(\d+) bytes spill stores, (\d+) bytes spill loads")
# By compute capability: resident warps, resident blocks, and KiB of shared memory.
_MULTIPROCESSORS = {
    50: (64, 32, 64),
    52: (64, 32, 96),
    53: (64, 32, 64),
    60: (64, 32, 64),
    61: (64, 32, 96),
    62: (64, 32, 64),
    70: (64, 32, 96),
    72: (64, 32, 96),
    75: (32, 16, 64),
    80: (64, 32, 164),
    86: (48, 16, 100),
    87: (48, 16, 164),
    89: (48, 24, 100),
    90: (64, 32, 228),
    100: (64, 32, 228),
    101: (48, 24, 228),
    103: (64, 32, 228),
    120: (48, 24, 100),
    121: (48, 24, 100),
}


@dataclass(frozen=True)
class _Multiprocessor:
    capability: int
    registers: int
    shared: int
    max_work_group_size: int
    wave_size: int = _WARP

    @property
    def max_waves(self) -> int:
        return _MULTIPROCESSORS[self.capability][0]

    def group_limits(self, waves: int, local_memory: int) -> dict[str, int]:
        _, blocks, kibibytes = _MULTIPROCESSORS[self.capability]
        limits = {REGISTERS: self._by_registers(waves), GROUPS: blocks}
        asked, since_ampere = self.shared + local_memory, self.capability >= 80
        if needed := round_up(
            asked + _RESERVED_SHARED * since_ampere, 128 if since_ampere else 256
        ):
            limits[LOCAL_MEMORY] = kibibytes * 1024 // needed if asked <= _MAX_SHARED else 0
        return limits

    def _by_registers(self, warps: int) -> int:
        """Each warp's registers must lie in one partition of the multiprocessor."""
        each = round_up(max(self.registers, 1) * _WARP, _REGISTER_UNIT)
        for_one_block = _REGISTER_FILE // (2 if self.capability in (53, 62) else 1)
        if each * round_up(warps, 4) > for_one_block:
            return 0
        partitions = 2 if self.capability == 60 else 4
        return _REGISTER_FILE // partitions // each * partitions // warps


def measure(work: Work, image: bytes, outputs: Outputs) -> dict[str, Measured]:
    """A cubin does not tell spills from private arrays, so those come from ptxas's report."""
    from elftools.elf.elffile import ELFFile

    capability = generation(work.target).capability
    sections: dict[str, Any] = {s.name: s for s in ELFFile(io.BytesIO(image)).iter_sections()}
    names = [symbol.name for symbol in sections[".symtab"].iter_symbols()]
    figures: dict[str, dict[int, int]] = {}
    for attribute, data in _attributes(sections[".nv.info"].data()):
        if attribute in (_FRAME_SIZE, _STACK_SIZE, _REGISTER_COUNT):
            symbol, value = struct.unpack("<II", data)
            figures.setdefault(names[symbol], {})[attribute] = value
    spills = _spills(outputs[USAGE].read().decode(errors="replace")) if USAGE in outputs else {}
    found = {}
    for name, own in figures.items():
        if f".nv.constant0.{name}" not in sections:
            continue
        shared = (
            sections[f".nv.shared.{name}"]["sh_size"] if f".nv.shared.{name}" in sections else 0
        )
        # From Hopper on, the section also covers the part that the system keeps.
        shared -= _RESERVED_SHARED * (capability >= 90 and shared >= _RESERVED_SHARED)
        stack = own.get(_STACK_SIZE, own[_FRAME_SIZE])
        details = {
            "registers": own[_REGISTER_COUNT],
            "stack_frame": own[_FRAME_SIZE],
            "smem": shared,
        }
        details |= spills.get(name, {} if stack else {"spill_stores": 0, "spill_loads": 0})
        resources = Resources(
            registers=own[_REGISTER_COUNT],
            spills=-(-details["spill_stores"] // 4) if "spill_stores" in details else None,
            private_memory=stack,
            local_memory=shared,
            code_size=sections[f".text.{name}"]["sh_size"],
            wave_size=_WARP,
            details=details,
        )
        bound = dict(_attributes(sections[f".nv.info.{name}"].data())).get(_MAX_THREADS_ATTRIBUTE)
        threads = math.prod(struct.unpack("<III", bound)) if bound else _MAX_THREADS
        unit = _Multiprocessor(capability, own[_REGISTER_COUNT], shared, threads)
        found[name] = Measured(resources, unit if capability in _MULTIPROCESSORS else None)
    return found


def _attributes(section: bytes) -> Iterator[tuple[int, bytes]]:
    """Those that carry data. Each record has a format, a code, and a value or the data's size."""
    at = 0
    while at < len(section):
        form, attribute, value = struct.unpack_from("<BBH", section, at)
        at += 4
        if form == _SIZED_FORMAT:
            yield attribute, section[at : at + value]
            at += value


def _spills(log: str) -> dict[str, dict[str, int]]:
    """By kernel, with the functions that ptxas compiled for it."""
    found = {}
    for part in log.split("Compiling entry function '")[1:]:
        counts = [(int(stores), int(loads)) for stores, loads in _SPILLS.findall(part)]
        stores, loads = map(sum, zip(*counts, strict=True))
        found[part.partition("'")[0]] = {"spill_stores": stores, "spill_loads": loads}
    return found


def annotate_live(work: Work, image: bytes, listing: Listing) -> None:
    tool = COMPONENTS["nvdisasm"].path("bin/nvdisasm")
    flags = ("--print-code", "--print-life-ranges", "--life-range-mode", "count")
    text = work.run([tool, *flags, work.write("job.cubin", image)]).decode(errors="replace")
    for function, counts in sass.pressure(text).items():
        lines = [listing.lines[index] for index in listing.functions[function]]
        for line, pair in zip((line for line in lines if line.opcode), counts, strict=True):
            line.live, line.live_scalar = pair
