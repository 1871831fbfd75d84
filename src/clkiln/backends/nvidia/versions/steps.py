"""The form of the general kernels from which their versions are made."""

from collections.abc import Sequence
from dataclasses import replace

from clkiln.backends.nvidia.steps import IR
from clkiln.backends.nvidia.targets import generation
from clkiln.backends.nvidia.versions import lowering
from clkiln.compiler.frontend import BITCODE
from clkiln.compiler.ir.versions.making import Made, VersionOrder
from clkiln.compiler.versions import WorkOn
from clkiln.compiler.work import Work


def make(work_on: WorkOn, work: Work, orders: Sequence[VersionOrder]) -> Made:
    job, row = work.job, generation(work.target)
    controls = replace(job.passes, skipped=(*job.passes.skipped, *lowering.PUT_OFF))
    base = work_on(replace(job, inputs={BITCODE: work.stage(BITCODE)}, passes=controls)).stage(IR)
    return work.with_llvm(lowering.make, base, orders, row.capability, job.options)
