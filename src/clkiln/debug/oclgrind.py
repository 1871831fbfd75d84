"""Runs OpenCL code on oclgrind's simulated device, and collects what it finds."""

import contextlib
import os
import shutil
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path

from clkiln.debug.errors import DebugError
from clkiln.debug.findings import Log
from clkiln.toolchain import host
from clkiln.toolchain.forks import scratch_folder

UNNAMED_SOURCE = "input.cl"  # its name for the text that an application hands over
MOST_OCCURRENCES = 100_000
_SECONDS_TO_DRAIN = 10  # a process that the application left behind may hold the log open
# Optimising would move faults to other lines, and remove some. The rest is C as drivers take it.
_BUILD_OPTIONS = "-cl-opt-disable -fgnu89-inline -Wno-int-conversion -Wno-implicit-int"


def find_driver() -> Path:
    """Oclgrind's ICD. It lies beside the library that its command would preload."""
    host.require_linux()
    if not (command := shutil.which("oclgrind")):
        raise DebugError("oclgrind is not on PATH; install it, as with `apt install oclgrind`")
    asked = subprocess.run(
        [command, "/usr/bin/printenv", "LD_PRELOAD"], capture_output=True, check=False
    )
    driver = Path(os.fsdecode(asked.stdout.split(b":")[0])).parent / "liboclgrind-rt-icd.so"
    if not driver.is_file():
        raise DebugError(f"{command} was installed without its ICD, {driver.name}")
    return driver


@contextlib.contextmanager
def simulating(driver: Path, log: Log) -> Iterator[dict[str, str]]:
    """Yields the environment for a child. `log` is complete after the block."""
    with scratch_folder() as folder:
        (folder / "oclgrind.icd").write_bytes(os.fsencode(driver) + b"\n")
        # Each context opens the log anew, which would empty a plain file.
        host.make_named_pipe(pipe := folder / "log")
        reader = threading.Thread(target=_read, args=(pipe, log), daemon=True)
        reader.start()
        with contextlib.ExitStack() as stack:
            stack.callback(reader.join, _SECONDS_TO_DRAIN)
            stack.enter_context(pipe.open("w"))
            yield {
                "OCL_ICD_VENDORS": f"{folder}/",
                "OCLGRIND_LOG": str(pipe),
                "OCLGRIND_DATA_RACES": "1",
                "OCLGRIND_MAX_ERRORS": str(MOST_OCCURRENCES),
                "OCLGRIND_NUM_THREADS": "1",  # so that every run names the same work-items
                "OCLGRIND_BUILD_OPTIONS": _BUILD_OPTIONS,
                "OCLGRIND_GLOBAL_MEM_SIZE": str((4 << 30) - 1),
                "CLKILN_CACHE_SIZE": "0",
                "PYOPENCL_NO_CACHE": "1",
            }


def _read(pipe: Path, log: Log) -> None:
    with pipe.open(errors="surrogateescape", newline="\n") as lines:
        log.read(lines)
