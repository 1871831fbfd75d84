"""Runs one piglit file and judges it as piglit's cl-program-tester does."""

import math
import re
from dataclasses import replace

import numpy as np
import pyopencl as cl

from conformance.devices import open_queue
from conformance.folder import Folder
from conformance.isolation import Outcome
from conformance.launch import Buffer, Launch, run_once
from conformance.piglit.block import Block, Expectation

_ANY_VALUE = 2**24  # ulp; piglit's way to say that accuracy is up to the implementation


def check(folder: Folder, name: str, target: str, platform: str) -> Outcome:
    queue = open_queue(platform)
    block = Block(folder.source(name).path.read_text("latin-1"))
    if reason := _unmet_need(block, queue.device):
        return Outcome("skip", reason)
    return judge(queue, folder.program(queue.context, name, target), block)


def judge(queue: cl.CommandQueue, program: cl.Program, block: Block) -> Outcome:
    subtests = [test for test in block.subtests() if _fits(test.launch, queue.device)]
    if not subtests:
        return Outcome("skip", "the work-groups are too large")
    wrong, imprecise = [], []
    for test in subtests:
        outputs = run_once(queue, program, _with_slack(test.launch))
        for output, expected in zip(outputs, test.expected, strict=True):
            rows, width = expected.values.shape
            got = output.reshape(-1, output.shape[-1])[:rows, :width]
            for faults, accept in ((wrong, as_piglit), (imprecise, as_written)):
                if (bad := np.flatnonzero(~accept(got, expected))).size:
                    at = bad[0]
                    faults.append(
                        f"{test.name}: [{at}] is {got.flat[at]}, not {expected.values.flat[at]}"
                    )
    figures = {"subtests": len(subtests), "imprecise": len(imprecise)}
    return Outcome("fail" if wrong else "pass", "; ".join((wrong or imprecise)[:3]), figures)


def as_piglit(got: np.ndarray, expected: Expectation) -> np.ndarray:
    """piglit takes any number for an infinity or a NaN, or if a tolerance lacks `ulp`."""
    wanted, tolerance = expected.values, expected.tolerance
    if got.dtype.kind != "f":
        return np.abs(got.astype(object) - wanted.astype(object)) <= tolerance
    if tolerance >= _ANY_VALUE or (tolerance and not expected.in_ulp):
        return np.ones(got.shape, bool)
    return as_written(got, expected) | (~np.isfinite(wanted) & ~np.isnan(got))


def as_written(got: np.ndarray, expected: Expectation) -> np.ndarray:
    """Infinities and NaNs must be there, and a tolerance without `ulp` is a distance."""
    wanted, limit = expected.values, expected.tolerance
    if got.dtype.kind != "f":
        return got == wanted
    with np.errstate(all="ignore"):
        if expected.in_ulp:  # piglit gives halves the unit of floats
            wide = wanted.astype(np.promote_types(wanted.dtype, np.float32))
            limit = limit * np.spacing(np.abs(wide)).astype(np.float64)
        close = np.abs(got.astype(np.float64) - wanted) <= limit
    return close | (got == wanted) | (np.isnan(got) & np.isnan(wanted))


def _with_slack(launch: Launch) -> Launch:
    """Some files write past their buffers, which on a CPU device would wreck the heap."""
    arguments = [
        replace(each, data=np.pad(each.data, ((0, 1024), (0, 0))))
        if isinstance(each, Buffer)
        else each
        for each in launch.arguments
    ]
    return replace(launch, arguments=arguments)


def _unmet_need(block: Block, device: cl.Device) -> str | None:
    major, minor = re.search(r"(\d+)\.(\d+)", device.opencl_c_version).groups()
    if int(major + minor) < block.version:
        return f"needs OpenCL C {block.version / 10}"
    for extension in block.config.get("require_device_extensions", "").split():
        if extension not in device.extensions.split():
            return f"needs {extension}"
    if not re.search(block.config.get("device_regex", ""), device.name):
        return "is for another device"
    if block.config.get("need_image_support") == "true" and not device.image_support:
        return "needs images"
    return None


def _fits(launch: Launch, device: cl.Device) -> bool:
    sizes = launch.local_size
    return math.prod(sizes) <= device.max_work_group_size and all(
        size <= limit for size, limit in zip(sizes, device.max_work_item_sizes, strict=False)
    )
