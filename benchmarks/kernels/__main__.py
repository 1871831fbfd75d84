"""Time kernels from clkiln's images beside the driver's own build, and compare their results."""

import statistics
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.kernels.timing import measure
from benchmarks.kernels.workloads import WORKLOADS
from conformance import corpus
from conformance.command import Command, built_targets, chosen, positive, run_checks, summarize


def _source(program: str) -> corpus.Source:
    project, _, stem = program.rpartition("/")
    if not project:
        return corpus.Source(program, Path(__file__).with_name("cl") / f"{stem}.cl")
    found = next(source for source in getattr(corpus, project)() if source.name == stem)
    return replace(found, name=program)


def build(arguments: Namespace) -> int:
    sources = [_source(WORKLOADS[name].program) for name in chosen(arguments, WORKLOADS)]
    return arguments.folder.build(sources, arguments.targets or [], arguments.jobs)


def run(arguments: Namespace) -> int:
    folder, targets = arguments.folder, built_targets(arguments)
    built = [name for name, workload in WORKLOADS.items() if workload.program in folder.names()]
    settings = arguments.platform, arguments.shrink, arguments.rounds, arguments.save_binaries
    checks = {
        (name, target): partial(measure, folder, name, target, *settings)
        for target in targets
        for name in chosen(arguments, built)
    }
    results = run_checks(arguments, checks)
    for target in targets:
        timed = {n: found for (n, t), found in results.items() if t == target and found.figures}
        print(f"\n{target:24}{'ours, ms':>10}{'driver, ms':>12}{'ratio':>8}  output")
        for name, outcome in timed.items():
            times = "{ours_ms:10.4f}{driver_ms:12.4f}{ratio:8.3f}".format(**outcome.figures)
            print(f"{name:24}{times}  {outcome.detail}{' (WRONG)' * outcome.failed}")
        if ratios := {name: outcome.figures["ratio"] for name, outcome in timed.items()}:
            worst = max(ratios, key=ratios.get)
            print(
                f"geometric mean of {len(ratios)}: {statistics.geometric_mean(ratios.values()):.3f}"
                f"; worst: {ratios[worst]:.3f} ({worst})"
            )
    return summarize(results)


command = Command("benchmarks.kernels", __doc__, build, run)
add = command.run.add_argument
add("--shrink", type=positive, default=1, help="divide the work by this; 256 suits a CPU")
add("--rounds", type=positive, default=40, help="launches of each build; the median counts")
add("--save-binaries", type=Path, metavar="DIR", help="keep the driver's binaries (NVIDIA: PTX)")
command.main()
