"""Runs the `clkiln` command as a user does, in a folder with a job cache of its own."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

CLKILN = Path(sys.executable).with_name("clkiln")


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def environment(folder: Path) -> dict[str, str]:
    return {**os.environ, "CLKILN_JOB_CACHE": str(folder / "jobs")}


def build(folder: Path, *arguments: object) -> tuple[float, list[dict[str, Any]]]:
    """The time, and the jobs that had to be compiled. The output is `out.clbin`."""
    command = [CLKILN, "build", *map(str, arguments), "-o", "out.clbin", "--json"]
    start = time.perf_counter()
    result = subprocess.run(command, cwd=folder, env=environment(folder), capture_output=True)
    elapsed = time.perf_counter() - start
    if result.returncode:
        sys.exit(result.stderr.decode())
    return elapsed, [job for job in json.loads(result.stdout)["jobs"] if not job["cached"]]


def peak_memory(folder: Path, *arguments: object) -> int:
    """Of the clkiln process alone, in bytes, as it tells at its exit."""
    script = (
        "import atexit, resource; from clkiln.cli.main import main;"
        "atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss));main()"
    )
    command = [sys.executable, "-c", script, "build", *map(str, arguments), "-o", "out.clbin"]
    output = subprocess.check_output(command, cwd=folder, env=environment(folder))
    return int(output.split()[-1]) << 10
