"""The AMD back end: its checks on a code object, and how a loader is to choose one."""

import re
from collections.abc import Sequence

from clkiln.backends import queries
from clkiln.backends.amd import code_object, targets
from clkiln.backends.amd.linking import ASSEMBLY
from clkiln.backends.amd.steps import CODE_OBJECT, IR, LIBRARIES, LLVM, STEPS
from clkiln.bundle.model import Comparison, Condition, Image, Method, Query, Rank, ValueType
from clkiln.compiler import checks
from clkiln.compiler.backend import Backend, DeviceQueries, Dialects, Measurements
from clkiln.compiler.target import Target
from clkiln.compiler.work import Step, Work

_AMD_VENDOR_ID = 0x1002
_STATED_TARGET = {
    ASSEMBLY: re.compile(rb'\.amdgcn_target\s+"amdgcn-amd-amdhsa-\w*-([\w-]+)'),
    IR: re.compile(rb'"target-cpu"="(gfx[\w-]+)"'),
}


class AmdBackend(Backend):
    name = targets.BACKEND
    vendor = "AMD"
    image_stage = CODE_OBJECT
    assembly_stage = ASSEMBLY
    input_stages = (IR, ASSEMBLY)
    steps: Sequence[Step] = STEPS
    components = (LLVM, LIBRARIES)
    device_names = r"(AMD )?(Radeon|Instinct)"
    brands = ("amd", "radeon", "instinct")

    def targets(self) -> Sequence[Target]:
        return targets.TARGETS

    def target_for_device(self, device: DeviceQueries) -> str | None:
        name = device.text(Query.DEVICE_NAME) or ""
        is_amd = device.number(Query.DEVICE_VENDOR_ID) == _AMD_VENDOR_ID
        return name.partition(":")[0] if is_amd and name.startswith("gfx") else None

    def written_for(self, stage: str, data: bytes) -> str | None:
        stated = _STATED_TARGET[stage].search(data)
        return stated[1].decode() if stated else None

    def measure(self, work: Work, image: bytes) -> Measurements:
        from clkiln.backends.amd.measure import measure

        return measure(work, image)

    def dialects(self) -> Dialects:
        from clkiln.backends.amd import dialect
        from clkiln.compiler.listing import llvm

        return {IR: llvm.DIALECT, ASSEMBLY: dialect.DIALECT}

    def finish(self, work: Work, image: bytes) -> Image:
        notes = code_object.kernel_notes(image)
        checks.every_kernel_present(work, [note[".name"] for note in notes])
        checks.local_memory_fits(
            work, {note[".name"]: note[".group_segment_fixed_size"] for note in notes}
        )
        processor = targets.PROCESSORS[work.target.name]
        # The runtime names a device with its features, as in gfx90a:sramecc+:xnack-.
        device = Condition(
            Query.DEVICE_NAME, ValueType.STRING, Comparison.EQUAL_BEFORE_COLON, processor.members
        )
        return Image(
            work.target.name,
            "code-object",
            Rank.COMPATIBLE if processor.is_generic else Rank.EXACT,
            Method.BINARY,
            (queries.number_is(Query.DEVICE_VENDOR_ID, _AMD_VENDOR_ID), device),
        )
