"""The applications, in a half to tune the compiler on and a half that is only measured."""

import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from benchmarks.applications.users import REPEATS
from conformance.applications import runs
from conformance.applications.runs import Place, Run

_FAST_MODES = 0, 100, 1000, 1400, 1700, 600, 11700, 17400, 6000, 6100
_SLOW_MODES = 400, 500, 1800, 2100, 7400, 10900
_EXAMPLE_PASSWORD = "hashcat"


def hashcat(place: Place, shrink: int) -> list[Run]:
    """Each mode's own example, searched for to the end of a mask."""
    cracked = partial(runs.cracked, _EXAMPLE_PASSWORD)

    def run(mode: int, unknown: list[str]) -> Run:
        about = subprocess.check_output(
            ["hashcat", "--hash-info", f"-m{mode}", "--mach"], text=True
        )
        target = re.search(r'"example_hash": "(.*?)"', about)[1]
        unknown = unknown[(shrink.bit_length() - 1) // 2 :] or ["?l"]
        # The first letters make a kernel's loop, and the last its work-items.
        mask = _EXAMPLE_PASSWORD[: -len(unknown)] + "".join(unknown)
        # Its cache of binaries would hide our images.
        command = ["env", "XDG_CACHE_HOME=.", *runs.hashcat_command(place, mode, loops=256)]
        return Run(f"m{mode}", [*command, "--keep-guessing", target, mask], cracked)

    fast = [run(mode, ["?l"] * 6) for mode in _FAST_MODES]
    return fast + [run(mode, ["?a", "?a", "?l"]) for mode in _SLOW_MODES]


def opencv(place: Place, shrink: int) -> list[Run]:
    (run,) = runs.opencv(place)
    return [replace(run, command=[*run.command, str(max(1, 6 // shrink)), str(REPEATS)])]


def pyfai(place: Place, shrink: int) -> list[Run]:
    (run,) = runs.pyfai(place)
    detector = "Pilatus1M" if shrink == 1 else "Pilatus100k"
    return [replace(run, command=[*run.command, detector, "4"])]  # one of its kernels is slow


def _user(name: str, place: Place, shrink: int) -> list[Run]:
    module = f"{__package__}.users.{name}"
    return [Run("all", [sys.executable, "-m", module, place.name, str(shrink)], runs.arrays)]


def _users(*names: str) -> dict[str, Callable[[Place, int], list[Run]]]:
    return {name: partial(_user, name) for name in names}


TUNED = {
    "opencv": opencv,
    "hashcat": hashcat,
    **_users("darktable", "clblast", "pyopencl", "clesperanto", "reikna", "clfft"),
    **_users("opencv_features", "gputools"),
}
# Their figures say what users can expect only while nobody reads their code. One whose kernels
# lead to a change moves to the other half, and a new application takes its place.
MEASURED = {"pyfai": pyfai, **_users("silx", "tinygrad", "sasmodels", "boxtree")}
MEASURED |= _users("compyle", "viennacl")
TEXTBOOK = _users("textbook")
TOLERANCES = {"darktable": 1e-3}  # it builds with -cl-fast-relaxed-math
