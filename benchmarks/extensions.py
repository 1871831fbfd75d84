"""Time the extensions that clkiln supplies, beside the driver's portable code and inline PTX."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from benchmarks.kernels.timing import median_times
from conformance.command import Command, built_targets, positive
from conformance.corpus import Source
from conformance.devices import build_online, open_queue
from conformance.launch import Buffer, Launch, compare_builds

_SOURCE = Source("extensions", Path(__file__).with_suffix(".cl"), ("-DEXTENSIONS",))
# Each kernel's output, and how far its forms may differ.
_KERNELS = {
    "float_reduction": (np.float32, 1e-4),
    "integer_reduction": (np.uint32, 0),
    "scan": (np.uint32, 0),
    "halves": (np.float32, 2e-3),
    "dot_products": (np.uint32, 0),
}


def build(arguments: Namespace) -> int:
    return arguments.folder.build([_SOURCE], arguments.targets or [], arguments.jobs)


def run(arguments: Namespace) -> int:
    queue, count = open_queue(arguments.platform), 2**22 // arguments.shrink // 256 * 256
    text, (target, *_) = _SOURCE.path.read_text(), built_targets(arguments)
    programs = {
        "ours": arguments.folder.program(queue.context, _SOURCE.name, target),
        "portable": build_online(queue.context, text, []),
        "PTX": build_online(queue.context, text, ["-DPTX"]),
    }
    given, failures = Buffer(np.random.default_rng(0).integers(0, 2**32, count, np.uint32)), 0
    for name, (dtype, tolerance) in _KERNELS.items():
        launch = Launch(name, (count,), (256,), [given, Buffer(np.zeros(count, dtype), True)])
        errors = (
            compare_builds(queue, one, programs["portable"], launch) for one in programs.values()
        )
        failures += (is_wrong := max(errors) > tolerance)
        times = median_times(queue, programs, launch, 20)
        print(
            f"{name}: {times['ours']:.3f} ms; {times['portable'] / times['ours']:.2f} times as "
            f"fast as portable code, {times['ours'] / times['PTX']:.3f} of the time of inline PTX"
            + " (WRONG)"
            * is_wrong
        )
    return failures


command = Command("benchmarks.extensions", __doc__, build, run)
command.run.add_argument("--shrink", type=positive, default=1, help="divide the work by this")
command.main()
