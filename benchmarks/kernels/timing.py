"""Times one workload from our image and from source, in turns, on the same memory."""

import statistics
from pathlib import Path

import pyopencl as cl

from benchmarks.kernels.workloads import WORKLOADS
from conformance.devices import open_queue
from conformance.folder import SOURCE, Folder
from conformance.isolation import Outcome
from conformance.launch import Launch, Prepared, compare_builds

_WARM_UP = 3


def median_times(
    queue: cl.CommandQueue, programs: dict[str, cl.Program], launch: Launch, rounds: int
) -> dict[str, float]:
    """In milliseconds."""
    turns = list(programs.items())
    prepared, events = Prepared(queue, turns[0][1], launch), {label: [] for label in programs}
    for _ in range(_WARM_UP + rounds):
        for label, program in turns:
            prepared.use(program)
            events[label].append(prepared.run())
        turns.reverse()  # so that none always inherits another's caches
    queue.finish()
    return {
        label: statistics.median(e.profile.end - e.profile.start for e in found[_WARM_UP:]) / 1e6
        for label, found in events.items()
    }


def measure(
    folder: Folder,
    name: str,
    target: str,
    platform: str,
    shrink: int,
    rounds: int,
    save: Path | None,
) -> Outcome:
    queue, workload = open_queue(platform), WORKLOADS[name]
    theirs = folder.program(queue.context, workload.program, SOURCE)
    if save:
        (binary,) = theirs.binaries
        suffix = ".ptx" if b"\n.target " in binary[:4096] else ".bin"
        save.mkdir(parents=True, exist_ok=True)
        (save / f"{name}{suffix}").write_bytes(binary)
    ours = folder.program(queue.context, workload.program, target)
    launch = workload.launch(shrink)
    error = compare_builds(queue, ours, theirs, launch)

    figures = median_times(queue, {"ours_ms": ours, "driver_ms": theirs}, launch, rounds)
    figures["ratio"] = figures["ours_ms"] / figures["driver_ms"]
    verdict = "pass" if error <= workload.tolerance else "fail"
    return Outcome(verdict, f"differs by {error:.0e}" if error else "equal", figures)
