"""One run of gdb, with the embedded runtime and clkiln's extension."""

import json
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from clkiln.debug.foreground import run_in_foreground
from clkiln.toolchain.components import COMPONENTS
from clkiln.toolchain.forks import scratch_folder
from clkiln.toolchain.opencl import POCL, build_flags, runtime_environment
from clkiln.toolchain.process import python_command

# The extension needs Python, and the locations of a breakpoint, which came with gdb 13.
_PROBE = "python import sys; assert gdb.BreakpointLocation and sys.version_info >= (3, 10)"
# The launcher's own threads and libraries are of no interest.
_QUIETED = ("auto-load python-scripts", "print thread-events", "print inferior-events")


def find_gdb() -> Path:
    if found := shutil.which("gdb"):
        probe = [found, "-nx", "-batch", "-ex", _PROBE]
        if not subprocess.run(probe, capture_output=True, check=False).returncode:
            return Path(found)
    return COMPONENTS["gdb"].install() / "bin/gdb"


def run_gdb(
    arguments: Sequence[str],
    sources: Sequence[Path] = (),
    work_item: tuple[int, ...] | None = None,
    kernel: str | None = None,
) -> int:
    """Searches `sources` before the current folder, and runs up to `kernel` if one is named."""
    gdb = find_gdb()
    COMPONENTS["llvm19"].install()
    with scratch_folder() as folder:
        (folder / "programs").mkdir()
        extension = shutil.copy(Path(__file__).with_name("in_gdb.py"), folder)
        settings = {
            "compiler": python_command("clkiln.debug.native"),
            "sources": list(dict.fromkeys(str(path.resolve()) for path in (*sources, Path.cwd()))),
            "runtime": str(POCL.install().resolve()),
            "work_item": work_item and (*work_item, 0, 0)[:3],
            "kernel": kernel,
        }
        (folder / "settings.json").write_text(json.dumps(settings))
        command = [str(gdb), "-quiet", "-ix", extension]
        if kernel:
            command += [*(f"-iex=set {setting} off" for setting in _QUIETED), "-ex=python start()"]
        return run_in_foreground([*command, *arguments], _environment(folder))


def _environment(folder: Path) -> dict[str, str]:
    return {
        **runtime_environment(alone=True),
        **build_flags("-g", "-cl-opt-disable"),
        "POCL_CPU_MAX_CU_COUNT": "1",
        "POCL_CACHE_DIR": str(folder / "pocl"),
        "POCL_KERNEL_CACHE": "1",
        "POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES": "1",  # the source that an application hands over
        # A binary from an earlier run would have no debug data.
        "CLKILN_CACHE_SIZE": "0",
        "PYOPENCL_NO_CACHE": "1",
    }
