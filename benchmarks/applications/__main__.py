"""Times each kernel inside unchanged applications, from our images over the driver's builds.

`record` and `run` need the device and the applications, `build` the toolchain, and `tune` all.
Processes on one folder take turns on the device, so each application may have its own.
"""

import os
import re
import shutil
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.applications import figures, timer
from benchmarks.applications.workloads import MEASURED, TEXTBOOK, TOLERANCES, TUNED
from clkiln.interposer.specialising import launch_tables
from conformance.applications.runs import Place, Result, Run, differing
from conformance.command import positive

_CLKILN = [sys.executable, "-m", "clkiln"]
_ROOT = Path(__file__).parents[2]
_HALVES = {"tuned on": TUNED, "measured only": MEASURED, "textbook": TEXTBOOK}
_APPLICATIONS = TUNED | MEASURED | TEXTBOOK
_BEFORE, _AFTER = "driver", "driver-again"
_PROJECTS = {"general": "general.toml", "launches": "clkiln.toml", "tuned": "tuned.toml"}

Figures = dict[str, figures.Figure]


def _chosen(arguments: Namespace) -> dict[str, list[Run]]:
    place, chosen = Place.of(arguments.platform), {}
    for name in arguments.names:
        runs = _APPLICATIONS[name](place, arguments.shrink)
        if runs := [run for run in runs if re.search(arguments.only, run.name)]:
            chosen[name] = runs
    return chosen or sys.exit(f"no run matches {arguments.only!r}")


def _start(folder: Path, before: list[str], variables: dict[str, str], run: Run) -> Result:
    """The driver keeps its cache. The application's own would hide our images."""
    shutil.rmtree(own := folder / run.name, ignore_errors=True)
    own.mkdir(parents=True)
    environment = os.environ | run.environment | variables
    environment |= {"PYOPENCL_NO_CACHE": "1", "OPENCV_OPENCL_CACHE_ENABLE": "false"}
    environment["PYTHONPATH"] = f"{_ROOT}:{os.environ.get('PYTHONPATH', _ROOT)}"
    result, _ = run.start(own, before, environment)
    if result is None:
        sys.exit(f"{run.command[0]} failed: see {own / 'printed'}")
    return result


def _each(arguments: Namespace, runs: list[Run], start: Callable[[Run], Result]) -> list[Result]:
    with ThreadPoolExecutor(arguments.jobs) as pool:
        return list(pool.map(start, runs))


def record(arguments: Namespace) -> int:
    for name, runs in _chosen(arguments).items():
        folder = arguments.folder / name
        before = [*_CLKILN, "record", "-o", str(folder / "recording")]
        before += ["--"] if arguments.unseen else ["--launches", "--"]
        _each(arguments, runs, partial(_start, folder / "record", before, {}))
        launch_tables.rewrite(_copy_of_project(folder, "general"), lambda *_: True, {})
    return 0


def _copy_of_project(folder: Path, build: str) -> Path:
    recording = folder / "recording"
    return shutil.copy(recording / _PROJECTS["launches"], recording / _PROJECTS[build])


def tune(arguments: Namespace) -> int:
    timer.build(arguments.folder)
    variables = timer.variables(arguments.folder)
    for name, runs in _chosen(arguments).items():
        folder = arguments.folder / name
        words = "tune", f"--rounds={arguments.rounds}", str(_copy_of_project(folder, "tuned"))
        for one in runs:
            _start(folder / "tune", [*_CLKILN, *words, "--", *timer.WITHOUT_LAYER], variables, one)
    return 0


def build(arguments: Namespace) -> int:
    folder, sources = arguments.folder, {}
    timer.build(folder)
    if not (empty := folder / "empty.clbin").exists():  # with it, every build is the driver's
        (folder / "empty.cl").write_text("kernel void k() {}")
        sources[folder / "empty.cl"] = empty
    for name, build in product(arguments.names, arguments.builds):
        if (project := folder / name / "recording" / _PROJECTS[build]).exists():
            sources[project] = folder / name / f"{build}.clbin"
    words = ["-w", "-t", arguments.target]
    commands = ([*_CLKILN, "build", source, "-o", out, *words] for source, out in sources.items())
    return max(map(subprocess.call, commands), default=0)


def _measure(
    arguments: Namespace, name: str, runs: list[Run]
) -> tuple[dict[str, Figures], list[str]]:
    """Each kernel's figure by build, and what differs between our images and the driver's."""
    folder, empty = arguments.folder / name, [arguments.folder / "empty.clbin"]
    variables, tolerance = timer.variables(arguments.folder), TOLERANCES.get(name, 1e-4)
    builds = [one for one in arguments.builds if (folder / f"{one}.clbin").exists()]
    ours = {one: [folder / f"{one}.clbin", "--strict"] for one in builds}
    rounds, wrong, unsteady = [], set(), set()
    if arguments.save_binaries:
        variables["TIMER_SAVES_BINARIES"] = "1"
    for _ in range(arguments.rounds):
        results, logs, times = {}, {}, {}
        for side, bundle in {_BEFORE: empty, **ours, _AFTER: empty}.items():
            before = [*_CLKILN, "exec", *map(str, bundle), "--", *timer.WITHOUT_LAYER]
            start = partial(_start, folder / side, before, variables)
            results[side] = _each(arguments, runs, start)
            logs[side] = [(folder / side / run.name / "launches").read_text() for run in runs]
            times[side] = timer.times(map(timer.as_general, logs[side], logs[_BEFORE]))
        rounds.append(times)
        for at, first in enumerate(results[_BEFORE]):
            unsteady.update(differing(results[_AFTER][at], first, tolerance))
            for build in builds:
                wrong.update(
                    (one, build) for one in differing(results[build][at], first, tolerance)
                )
    for one in sorted(unsteady):
        print(
            f"{name}: the result {one} is not compared, as the driver's own builds disagree on it"
        )
    faults = [f"{build}: {one} differs" for one, build in sorted(wrong) if one not in unsteady]
    found = {}
    for build in builds:
        sides = [[times[side] for side in (_BEFORE, build, _AFTER)] for times in rounds]
        found[build], unpaired = figures.of_rounds(sides)
        faults += [f"{build}: only one side launched {one}" for one in sorted(unpaired)]
    return found, faults if builds else ["it has not been built"]


def run(arguments: Namespace) -> int:
    halves: dict[str, Figures] = {}
    status = 0
    for name, runs in _chosen(arguments).items():
        by_build, faults = _measure(arguments, name, runs)
        half = next(title for title in _HALVES if name in _HALVES[title])
        for build, found in by_build.items():
            print(figures.table(f"{name}, {build}", found))
            print(figures.summary(f"{name}, {build}", found, arguments.limit), end="\n\n")
            own = {f"{name}/{kernel}": figure for kernel, figure in found.items()}
            halves.setdefault(f"{half}, {build}", {}).update(own)
        print(*faults, sep="\n", flush=True)
        status |= bool(faults)
    for title, found in halves.items():
        print(figures.summary(title, found, arguments.limit))
    return status


def main() -> int:
    parser = ArgumentParser("python -m benchmarks.applications", description=__doc__)
    steps = parser.add_subparsers(required=True)
    for step in (record, tune, build, run):
        add = (own := steps.add_parser(step.__name__)).add_argument
        own.set_defaults(step=step)
        add("folder", type=lambda text: Path(text).absolute())
        add("--only", dest="names", nargs="+", choices=_APPLICATIONS, default=_APPLICATIONS)
        if step in (build, run):
            add("--builds", nargs="+", default=_PROJECTS, help=f"of {', '.join(_PROJECTS)}")
        if step is build:
            add("-t", "--target", required=True)
            continue
        add("-p", "--platform", required=True, help="part of its name or version")
        add("-k", dest="only", default="", help="only hashcat's modes with this regex")
        add("-j", dest="jobs", type=positive, default=1, help="hashcat's modes at once")
        add("--shrink", type=positive, default=1, help="16 suits a CPU; another is another input")
        if step is record:
            add("--unseen", action="store_true", help="add an input's programs, and no facts")
        else:
            add("--rounds", type=positive, default=3, help="a launch's best counts")
        if step is run:
            add("--limit", type=float, default=figures.LIMIT, help="name the kernels above it")
            add("--save-binaries", action="store_true", help="in each run's folder; slow on PoCL")
    arguments = parser.parse_args()
    return arguments.step(arguments)


sys.exit(main())
