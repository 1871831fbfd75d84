"""Time a load and some kernels with late values, beside the same with constants."""

import statistics
import time
from argparse import Namespace
from pathlib import Path

import numpy as np

import clkiln
from benchmarks.kernels.timing import median_times
from conformance.command import Command, positive
from conformance.devices import open_queue
from conformance.launch import Buffer, Launch, compare_builds

_SOURCE = Path(__file__).with_suffix(".cl")
_VALUES = {"WIDTH": 4096, "HEIGHT": 4096, "GAIN": 0.9921875, "BINS": 1000, "TAPS": 15}
_KERNELS = ("stride", "bound", "coefficient", "division", "loop")


def build(arguments: Namespace) -> int:
    (folder := arguments.folder.root).mkdir(parents=True, exist_ok=True)
    late = [f"{name}:{type(value).__name__}" for name, value in _VALUES.items()]
    constants = [
        f"-D{name}={value}{'f' * isinstance(value, float)}" for name, value in _VALUES.items()
    ]
    clkiln.build(_SOURCE, folder / "late.clbin", targets=arguments.targets, late=late)
    clkiln.build(_SOURCE, folder / "constant.clbin", targets=arguments.targets, options=constants)
    return 0


def run(arguments: Namespace) -> int:
    queue, given = open_queue(arguments.platform), {"late": _VALUES, "constant": {}}
    programs, loads = {}, {name: [] for name in given}
    for _ in range(200):
        for name, values in given.items():
            start = time.perf_counter()
            bundle = arguments.folder.root / f"{name}.clbin"
            programs[name] = clkiln.load(queue.context, bundle, values=values)
            loads[name].append(time.perf_counter() - start)
    late, constant = map(statistics.median, loads.values())
    print(f"load: {late * 1e3:.2f} ms, {late / constant:.3f} of the time with constants")
    count, ratios, failures = 4096 * 4096 // arguments.shrink, [], 0
    data = Buffer(np.random.default_rng(0).random(4096 * 4097, np.float32))
    for kernel in _KERNELS:
        launch = Launch(kernel, (count,), (256,), [data, Buffer(np.zeros(count, np.float32), True)])
        failures += (is_wrong := compare_builds(queue, *programs.values(), launch) > 1e-5)
        times = median_times(queue, programs, launch, 20)
        ratios.append(times["late"] / times["constant"])
        print(f"{kernel}: {ratios[-1]:.3f}{' (WRONG)' * is_wrong}")
    print(f"geometric mean: {statistics.geometric_mean(ratios):.3f}")
    return failures


command = Command("benchmarks.late", __doc__, build, run)
command.run.add_argument("--shrink", type=positive, default=1, help="divide the work by this")
command.main()
