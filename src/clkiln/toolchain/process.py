"""The one way to run a tool: under limits, in a clean environment, and never left behind."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from clkiln.toolchain import host
from clkiln.toolchain.errors import Cancelled, LimitExceeded, ToolchainError
from clkiln.toolchain.forks import NO_FORK

Command = Sequence[str | Path]

_LOG_LIMIT = 1 << 20
_OUT_OF_MEMORY = ("out of memory", "bad_alloc", "MemoryError", "Memory allocation failure")
# Compilers make many small allocations. A glibc that lacks a setting ignores it.
ALLOCATOR = "glibc.malloc.hugetlb=1:glibc.malloc.tcache_count=128"
_ENVIRONMENT = {"PATH": os.defpath, "LC_ALL": "C", "GLIBC_TUNABLES": ALLOCATOR}


@dataclass(frozen=True)
class Budget:
    deadline: float  # on the monotonic clock
    memory: int | None = None
    file_size: int | None = None

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)


def _blame_user_limit(tool: str, flag: str, ours: int | None) -> None:
    if (limit := host.user_limit(flag, below=ours)) is not None:
        what = "file size" if flag == "-f" else "memory"
        raise ToolchainError(f"{tool} hit the {what} limit of {limit >> 10} KiB (ulimit {flag})")


@dataclass(frozen=True)
class Outcome:
    status: int  # negative for a signal
    stdout: bytes
    log: str

    @property
    def cause(self) -> str:
        """What ended the process, in words."""
        if self.status < 0:
            return str(signal.strsignal(-self.status))
        return f"exit status {self.status}"

    def raise_if_over_budget(self, tool: str, budget: Budget) -> None:
        if host.died_at_file_size_limit(self.status):
            _blame_user_limit(tool, "-f", budget.file_size)
            raise LimitExceeded("output", tool)
        if self.status and self.status != 1 and any(sign in self.log for sign in _OUT_OF_MEMORY):
            _blame_user_limit(tool, "-d", budget.memory)
            _blame_user_limit(tool, "-v", budget.memory)
            raise LimitExceeded("memory", tool)


class Supervisor:
    """Knows the running children of one build, so that another thread can end them all."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._children: set[subprocess.Popen[bytes]] = set()
        self.cancelled = False

    def cancel(self) -> None:
        with self._lock:
            self.cancelled = True
            for child in self._children:
                child.kill()

    def raise_if_cancelled(self) -> None:
        if self.cancelled:
            raise Cancelled("the build was cancelled")

    @contextlib.contextmanager
    def watch(self, child: subprocess.Popen[bytes]) -> Iterator[None]:
        """Ends `child` if the build is cancelled during the block, or the block fails."""
        with self._lock:
            self._children.add(child)
        try:
            self.raise_if_cancelled()
            yield
            self.raise_if_cancelled()
        except BaseException:
            child.kill()
            child.wait()
            raise
        finally:
            with self._lock:
                self._children.discard(child)

    @contextlib.contextmanager
    def spawn(self, command: Command, **popen: Any) -> Iterator[subprocess.Popen[bytes]]:
        try:
            with NO_FORK:
                child = subprocess.Popen(command, **popen)
        except OSError as error:
            raise ToolchainError(f"cannot run {command[0]}: {error.strerror}") from error
        with child, self.watch(child):
            yield child

    def run(
        self,
        command: Command,
        budget: Budget,
        *,
        folder: Path | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> Outcome:
        """Runs a tool to its end. It sees only `environment`, so that no setting leaks in."""
        tool = Path(command[0]).name
        variables = {**_ENVIRONMENT, **(environment or {})}
        # Files rather than pipes, so that the size limit also holds what a tool prints.
        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
            with self.spawn(command, cwd=folder, env=variables, **streams) as child:
                host.limit_process(child.pid, budget.memory, budget.file_size)
                _wait_within(child, budget, tool)
            stdout.seek(0)
            outcome = Outcome(child.returncode, stdout.read(), read_log(stderr))
        outcome.raise_if_over_budget(tool, budget)
        return outcome


def _wait_within(child: subprocess.Popen[bytes], budget: Budget, tool: str) -> None:
    """Waits for the child, and ends it at the budget's deadline."""
    # `wait(timeout)` polls, which would add up to 50 ms to every tool.
    timer = threading.Timer(budget.seconds_left, child.kill)
    timer.start()
    try:
        child.wait()
    finally:
        timer.cancel()
    if child.returncode and not budget.seconds_left:
        raise LimitExceeded("time", tool)


def read_log(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(_LOG_LIMIT).decode(errors="replace")


def python_command(module: str, *arguments: str | Path) -> list[str]:
    """Calls a module's `main` in a child that imports what this process would."""
    paths = [str(Path(entry).absolute()) for entry in sys.path if entry]
    script = f"import sys; sys.path[:] = {paths!r}; from {module} import main; main()"
    return [sys.executable, "-I", "-S", "-c", script, *map(str, arguments)]


def python_environment() -> dict[str, str]:
    """What a child interpreter needs of our environment in order to start."""
    return {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "HOME") if name in os.environ}
