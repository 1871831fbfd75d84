"""Sends requests to idle LLVM servers, and starts more when all are busy."""

import atexit
import pickle
import select
import subprocess
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from clkiln.bundle.errors import Error
from clkiln.toolchain.components import COMPONENTS
from clkiln.toolchain.errors import LimitExceeded, ToolchainError
from clkiln.toolchain.process import Budget, Outcome, Supervisor, python_command, python_environment

_lock = threading.Lock()
_idle: defaultdict[Path, list[subprocess.Popen[bytes]]] = defaultdict(list)


def call_with_llvm(
    version: int,
    function: Callable[..., Any],
    arguments: Sequence[object],
    libraries: Sequence[Path],
    supervisor: Supervisor,
    budget: Budget,
) -> tuple[Outcome, Callable[[], Any]]:
    """How the request ended, and a function that returns its value or raises its error."""
    library = COMPONENTS[f"llvm{version}"].path(f"lib/libLLVM-{version}.so")
    server = _take(library)
    assert server.stdin and server.stdout
    try:
        with supervisor.watch(server):
            pickle.dump((function, arguments, libraries, budget.memory), server.stdin)
            server.stdin.flush()
            poller = select.poll()
            poller.register(server.stdout, select.POLLIN)
            if not poller.poll(budget.seconds_left * 1000):
                raise LimitExceeded("time", "LLVM")
            outcome = Outcome(*pickle.load(server.stdout))
    except BaseException as error:
        _stop(server)
        if isinstance(error, EOFError | BrokenPipeError):
            supervisor.raise_if_cancelled()
            raise ToolchainError(f"the process that holds {library.name} ended early") from None
        raise
    with _lock:
        _idle[library].append(server)
    outcome.raise_if_over_budget("LLVM")
    return outcome, lambda: _unwrap(outcome.stdout)


def _unwrap(reply: bytes) -> Any:
    value = pickle.loads(reply)
    if isinstance(value, Error):
        raise value
    return value


def _take(library: Path) -> subprocess.Popen[bytes]:
    with _lock:
        if _idle[library]:
            return _idle[library].pop()
    return subprocess.Popen(
        python_command("clkiln.compiler.ir.server", library),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=python_environment(),
    )


def _stop(server: subprocess.Popen[bytes]) -> None:
    server.kill()
    server.communicate()


@atexit.register
def stop_idle_servers() -> None:
    with _lock:
        for servers in _idle.values():
            while servers:
                _stop(servers.pop())
