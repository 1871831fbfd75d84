"""Runs one piglit file and judges it as piglit's cl-program-tester does."""

import math
import re

import numpy as np
import pyopencl as cl

from conformance.devices import open_queue
from conformance.folder import Folder
from conformance.isolation import Outcome
from conformance.launch import Launch, run_once
from conformance.piglit.block import Block, Expectation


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
        outputs = run_once(queue, program, test.launch)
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
    """piglit takes "4 ulp" as plus or minus 4.0, and any number where it expects a NaN."""
    if got.dtype.kind != "f":
        return np.abs(got.astype(object) - expected.values.astype(object)) <= expected.tolerance
    return np.isnan(expected.values) | _within(got, expected.values, expected.tolerance)


def as_written(got: np.ndarray, expected: Expectation) -> np.ndarray:
    """The stricter reading: units in the last place, and a NaN where one is expected."""
    wanted = expected.values
    if got.dtype.kind != "f":
        return got == wanted
    with np.errstate(all="ignore"):
        unit = np.spacing(np.abs(wanted)).astype(np.float64) if expected.in_ulp else 1.0
        close = _within(got, wanted, expected.tolerance * unit)
    return close | (np.isnan(wanted) & np.isnan(got))


def _within(got: np.ndarray, wanted: np.ndarray, limit: float | np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return (got == wanted) | (np.abs(got.astype(np.float64) - wanted) <= limit)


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
    sizes = launch.local_size or ()
    return math.prod(sizes) <= device.max_work_group_size and all(
        size <= limit for size, limit in zip(sizes, device.max_work_item_sizes, strict=False)
    )
