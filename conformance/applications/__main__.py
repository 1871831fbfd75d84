"""Records installed applications, builds them with no driver in sight, and runs them strictly."""

import os
import re
import subprocess
import sys
import time
from argparse import ArgumentParser, Namespace
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from clkiln.interposer.session import NO_CACHES
from clkiln.toolchain.home import home
from conformance.applications.runs import APPLICATIONS, Place, Result, Run, differing

_CLKILN = [sys.executable, "-m", "clkiln"]
_SECONDS = re.compile(r"making programs took ([\d.]+) s")
_REFUSED = re.compile(r"the driver refused (\d+) build|, (\d+) missed;")
_DIFFERS = re.compile(r"(kernel \S+) of \S+: \d+ of \d+ launches different\n")
_CHECKED = re.compile(
    r"checked (\d+) of (\d+) launch.*?: (\d+) equal, (\d+) within.*?, (\d+) within"
)
_RACING = {"Canny"}  # OpenCV's, which differs from run to run
_COLD_DRIVERS = {"CUDA_CACHE_DISABLE": "1", "POCL_KERNEL_CACHE": "0"}


@dataclass(frozen=True)
class Ran:
    result: Result | None  # None if it failed
    seconds: float
    building: float  # of those, in the calls that create and build programs
    refused: int  # builds: by the driver in a recording, and for a miss in a strict run
    said: str  # on standard error


def _start(folder: Path, words: list[str], run: Run) -> Ran:
    """With the application's own caches cold."""
    (own := folder / run.name).mkdir(parents=True)
    homes = {"XDG_CACHE_HOME": str(own / "cache"), "XDG_DATA_HOME": str(own / "data")}
    environment = os.environ | NO_CACHES | homes | run.environment
    start = time.monotonic()
    result, said = run.start(own, [*_CLKILN, *words, "--"], environment)
    seconds, building = time.monotonic() - start, _SECONDS.search(said)
    if "--strict" in words and "the application's own binaries" in said:
        result = None  # it has a cache that these variables do not move
    refused = sum(int(count or other) for count, other in _REFUSED.findall(said))
    return Ran(result, seconds, float(building[1]) if building else 0, refused, said)


def _build(source: Path, bundle: Path, target: str) -> bool:
    command = [*_CLKILN, "build", str(source), "-t", target, "-o", str(bundle), "-w"]
    no_driver = os.environ | {
        "OCL_ICD_VENDORS": str(bundle.parent / "none"),
        "CUDA_VISIBLE_DEVICES": "",
    }
    return subprocess.run(command, env=no_driver).returncode == 0


def _faults(ours: Result | None, alone: Result | None) -> list[str]:
    if ours is None or alone is None:
        return ["failed"]
    return [name for name in differing(ours, alone) if name not in _RACING]


def _report_on_check(name: str, runs: list[Run], results: list[Ran]) -> int:
    """It is no fault if the driver disagrees with itself too. To check nothing is one."""
    totals, wrong = [0] * 5, []
    for run, ran in zip(runs, results, strict=True):
        found = _CHECKED.search(ran.said)
        counts = list(map(int, found.groups())) if found else [0] * 5
        totals = list(map(sum, zip(totals, counts, strict=True)))
        faults = _DIFFERS.findall(ran.said) + ["nothing checked"] * (counts[1] > 0 == counts[0])
        wrong += [f"{run.name} ({fault})" for fault in (faults if found else ["no report"])]
    checked, launches, equal, close, unsteady = totals
    print(
        f"{name}, check: {checked} of {launches} launches checked; {equal} equal, {close} close, "
        f"{unsteady} within the driver's spread, {checked - equal - close - unsteady} different",
        *wrong,
    )
    return len(wrong) + (not checked)


def _check(name: str, runs: list[Run], arguments: Namespace) -> int:
    folder = arguments.folder.absolute() / name
    bundle, empty = folder / "app.clbin", folder / "empty.clbin"

    def each(step: str, *words: object) -> list[Ran]:
        with ThreadPoolExecutor(arguments.jobs) as pool:
            return list(pool.map(partial(_start, folder / step, list(map(str, words))), runs))

    steps = {}
    folder.mkdir(parents=True)
    from_bundle = [step for step in ("strict", "check") if step in arguments.steps]
    if "alone" in arguments.steps or not from_bundle:
        # Every build misses, and so is timed in the same way.
        (folder / "empty.cl").write_text("kernel void k() {}")
        _build(folder / "empty.cl", empty, arguments.target)
        steps["alone"] = each("alone", "exec", empty)
    if from_bundle:
        recorded = each("record", "record", "-o", folder / "recording")
        steps.setdefault("alone", recorded)
        is_built = _build(folder / "recording/clkiln.toml", bundle, arguments.target)
        for step in from_bundle if is_built else ():
            pairs = zip(each(step, "exec", bundle, f"--{step}"), recorded, strict=True)
            # An application may try a source that fails, and that one alone may miss.
            steps[step] = [
                replace(ran, result=None) if ran.refused > first.refused else ran
                for ran, first in pairs
            ]
    if "compile" in arguments.steps:
        steps["compile"] = each("compile", "exec", "--compile")
    failures = len(set(from_bundle) - steps.keys())
    if "check" in steps:
        failures += _report_on_check(name, runs, steps["check"])
    for step, results in steps.items():
        wrong = [
            f"{run.name} ({', '.join(faults)})"
            for run, ours, alone in zip(runs, results, steps["alone"], strict=True)
            if (faults := _faults(ours.result, alone.result))
        ]
        failures += len(wrong)
        whole, building = sum(one.seconds for one in results), sum(one.building for one in results)
        times = f"{whole:.1f} s" + (
            f", of which {building:.3f} s making programs" if building else ""
        )
        print(
            f"{name}, {step}: {len(runs) - len(wrong)} of {len(runs)} right; {times}",
            *wrong,
            flush=True,
        )
    return failures


def main() -> int:
    parser = ArgumentParser("python -m conformance.applications", description=__doc__)
    parser.add_argument("folder", type=Path, help="a new one, for what each step leaves")
    parser.add_argument("names", nargs="+", choices=APPLICATIONS)
    parser.add_argument("-p", "--platform", required=True, help="part of its name or version")
    parser.add_argument("-t", "--target", required=True)
    parser.add_argument("-k", dest="only", default="", help="only the runs with this regex")
    parser.add_argument("-j", dest="jobs", type=int, default=1, help="runs at once")
    parser.add_argument("--steps", default="alone,strict", help="of alone, strict, check, compile")
    arguments = parser.parse_args()
    place = Place.of(arguments.platform)
    os.environ["CLKILN_HOME"] = str(home())  # which would follow the runs' own cache folders
    if "alone" in arguments.steps:  # whose times are the baseline
        os.environ |= _COLD_DRIVERS
    failures = 0
    for name in arguments.names:
        runs = [run for run in APPLICATIONS[name](place) if re.search(arguments.only, run.name)]
        failures += _check(name, runs, arguments) if runs else 1
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
