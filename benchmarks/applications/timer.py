"""Builds timer.c, and reads what it wrote."""

import re
import subprocess
from collections import defaultdict, deque
from collections.abc import Iterable
from pathlib import Path

import pyopencl

from clkiln.interposer import library
from clkiln.toolchain.forks import scratch_folder

# As a layer, the interposer would go straight on to the drivers.
WITHOUT_LAYER = ("env", "-u", "OPENCL_LAYERS")

_LIBRARY = "timer.so"
_VERSION = re.compile(r"__version\d+(?= )")


def build(folder: Path) -> None:
    """Once, since another process may be using it."""
    if (folder / _LIBRARY).exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    with scratch_folder() as scratch:
        words = library.write_generated(scratch)
        words[words.index(scratch / "all.c")] = Path(__file__).with_suffix(".c")
        command = [
            "cc",
            "-O2",
            "-shared",
            "-fPIC",
            "-pthread",
            "-Wl,-Bsymbolic,-z,nodelete",
            *words,
        ]
        subprocess.run([*command, "-o", folder / _LIBRARY], check=True)


def variables(folder: Path) -> dict[str, str]:
    """For `clkiln exec`: they put the timer between the interposer and OpenCL's loader."""
    pyopencl.get_platforms()  # with this loader, as another may put them in another order
    loader = re.search(r"/.*/libOpenCL[-.].*", Path("/proc/self/maps").read_text())[0]
    return {
        "CLKILN_OPENCL_LIBRARY": str(folder / _LIBRARY),
        "TIMER_LOADER": loader,
        "TIMER_TURN": str(folder / "turn"),
    }


def as_general(log: str, drivers: str) -> str:
    """A version is in a program of its own, so its launches take the driver's names, in turn."""
    if not _VERSION.search(log):
        return log
    programs = defaultdict(deque)
    for name, program, _ in map(str.split, drivers.splitlines()):
        programs[name].append(program)
    lines = []
    for name, own, time in map(str.split, _VERSION.sub("", log).splitlines()):
        left = programs[name] or deque([own])
        lines.append(f"{name} {left.popleft() if len(left) > 1 else left[0]} {time}\n")
    return "".join(lines)


def times(logs: Iterable[str]) -> dict[str, list[int]]:
    """Each launch's nanoseconds, by kernel. A name's second program in a log gives `name#2`."""
    found = defaultdict(list)
    for log in logs:
        programs = defaultdict(list)
        for name, program, time in map(str.split, log.splitlines()):
            if program not in (seen := programs[name]):
                seen.append(program)
            number = seen.index(program) + 1
            found[f"{name}#{number}" if number > 1 else name].append(int(time))
    return found
