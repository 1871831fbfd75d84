"""Time until the driver has created every kernel of darktable's basic.cl: `clkiln.load`, against a
build from source with the driver's cache off and with it warm."""

import os
import statistics
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator, Mapping
from functools import partial

import pyopencl as cl

from clkiln import load
from clkiln.bundle.model import Method
from clkiln.bundle.reader import Bundle
from clkiln.runtime import driver
from conformance import corpus
from conformance.command import Command, built_targets, positive, run_checks, summarize
from conformance.devices import open_queue
from conformance.folder import Folder
from conformance.isolation import Outcome, run_isolated

_PROGRAM = "basic"
_COLD, _WARM = "source, cold", "source, warm cache"


def _sample(folder: Folder, way: str, platform: str, caches: str) -> Outcome:
    """One start, in a new process. The clock starts once imports are done and a context exists."""
    os.environ.update(
        CUDA_CACHE_PATH=caches,
        CUDA_CACHE_DISABLE=str(int(way != _WARM)),
        POCL_CACHE_DIR=caches,
        POCL_KERNEL_CACHE=str(int(way == _WARM)),
    )
    context = open_queue(platform).context
    if way in (_COLD, _WARM):
        seconds = _time_source(context, folder.source(_PROGRAM), _kernel_names(folder))
    else:
        with folder.bundle(_PROGRAM, way) as path:
            start = time.perf_counter()
            program = load(context, path, cache=False)  # which creates every kernel
            seconds = time.perf_counter() - start
            del program
    return Outcome("pass", figures={"ms": seconds * 1e3})


def _kernel_names(folder: Folder) -> list[str]:
    with folder.bundle(_PROGRAM, folder.targets()[0]) as path, Bundle.open(path) as bundle:
        return [kernel.name for kernel in bundle.program().kernels]


def _time_source(context: cl.Context, source: corpus.Source, kernels: list[str]) -> float:
    """Through the loader's own calls, so that PyOpenCL's costs count on neither side."""
    options = " ".join(source.options).encode()
    start = time.perf_counter()
    devices = [driver.Device(context.devices[0].int_ptr)]
    handle = driver.create(context.int_ptr, devices, Method.SOURCE, source.path.read_bytes())
    driver.finish(handle, devices, options, [name.encode() for name in kernels])
    return time.perf_counter() - start


def _measure(folder: Folder, way: str, arguments: Namespace) -> Outcome:
    times = []
    with tempfile.TemporaryDirectory() as caches:
        for _ in range(arguments.repeats + (way == _WARM)):
            sample = partial(_sample, folder, way, arguments.platform, caches)
            ((_, outcome),) = run_isolated({way: sample}, 1, arguments.timeout)
            if outcome.failed:
                return outcome
            times.append(outcome.figures["ms"])
    times = times[-arguments.repeats :]  # less the one that filled the cache
    figures = {"ms": statistics.median(times), "least_ms": min(times), "most_ms": max(times)}
    return Outcome("pass", figures=figures)


def _build(arguments: Namespace) -> int:
    sources = [source for source in corpus.darktable() if source.name == _PROGRAM]
    return arguments.folder.build(sources, arguments.targets or [], arguments.jobs)


def _run(arguments: Namespace) -> int:
    targets = built_targets(arguments)
    checks = {
        (_PROGRAM, way): partial(_measure, arguments.folder, way, arguments)
        for way in (*targets, _WARM, _COLD)
    }
    results = run_checks(arguments, checks, runner=_in_turn)
    if any(outcome.failed for outcome in results.values()):
        return summarize(results)
    times = {way: outcome.figures for (_, way), outcome in results.items()}
    for way, found in times.items():
        print("{way:20}{ms:10.2f} ms ({least_ms:.2f} to {most_ms:.2f})".format(way=way, **found))
    for target in targets:
        cold, warm = (times[way]["ms"] / times[target]["ms"] for way in (_COLD, _WARM))
        print(f"{target}: {cold:.1f} times as fast as a cold build, {warm:.2f} times a warm one")
    return 0


def _in_turn(checks: Mapping, jobs: int, timeout: float) -> Iterator:
    """Each measurement starts processes of its own."""
    return ((key, check()) for key, check in checks.items())


if __name__ == "__main__":
    command = Command("benchmarks.startup", __doc__, _build, _run)
    command.run.add_argument("--repeats", type=positive, default=3, help="the median counts")
    command.main()
