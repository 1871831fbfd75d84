"""Builds timer.c, and reads what it wrote."""

import ctypes
import re
import subprocess
from collections import Counter
from pathlib import Path

from clkiln.interposer import library
from clkiln.toolchain.forks import scratch_folder

_LIBRARY = "timer.so"


def build(folder: Path) -> None:
    with scratch_folder() as scratch:
        words = library.write_generated(scratch, library.Keys())
        words[words.index(library.NATIVE / "interposer.c")] = Path(__file__).with_suffix(".c")
        command = ["cc", "-O2", "-shared", "-fPIC", "-Wl,-Bsymbolic", *words]
        subprocess.run([*command, "-o", folder / _LIBRARY], check=True)


def variables(folder: Path) -> dict[str, str]:
    """For `clkiln exec`: they put the timer between the interposer and the system's loader."""
    ctypes.CDLL("libOpenCL.so.1")
    loader = re.search(r"/.*/libOpenCL\.so.*", Path("/proc/self/maps").read_text())[0]
    return {
        "CLKILN_OPENCL_LIBRARY": str(folder / _LIBRARY),
        "TIMER_LOADER": loader,
        "TIMER_TURN": str(folder / "turn"),
    }


def totals(launches: str) -> Counter[str]:
    """Nanoseconds by kernel. A name's second program gives `name#2`."""
    programs: dict[str, list[str]] = {}
    sums: Counter[str] = Counter()
    for name, program, time in map(str.split, launches.splitlines()):
        if program not in (seen := programs.setdefault(name, [])):
            seen.append(program)
        number = seen.index(program) + 1
        sums[f"{name}#{number}" if number > 1 else name] += int(time)
    return sums
