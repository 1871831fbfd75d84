"""Sends requests to idle LLVM servers, and starts more when all are busy."""

import atexit
import contextlib
import os
import pickle
import select
import subprocess
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from clkiln.bundle.errors import Error
from clkiln.toolchain.components import COMPONENTS
from clkiln.toolchain.errors import LimitExceeded, ToolchainError
from clkiln.toolchain.forks import NO_FORK
from clkiln.toolchain.process import Budget, Outcome, Supervisor, python_command, python_environment

# NO_FORK guards both.
_servers: set[subprocess.Popen[bytes]] = set()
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
    with NO_FORK:
        _idle[library].append(server)
    outcome.raise_if_over_budget("LLVM", budget)
    return outcome, lambda: _unwrap(outcome.stdout)


def _unwrap(reply: bytes) -> Any:
    value = pickle.loads(reply)
    if isinstance(value, Error):
        raise value
    return value


def _take(library: Path) -> subprocess.Popen[bytes]:
    with NO_FORK:
        while _idle[library]:
            if (server := _idle[library].pop()).poll() is None:
                return server
            _stop(server)
        server = subprocess.Popen(
            python_command("clkiln.compiler.ir.server", library),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=python_environment(),
        )
        _servers.add(server)
    return server


def _stop(server: subprocess.Popen[bytes]) -> None:
    with NO_FORK:
        _servers.discard(server)
    with contextlib.suppress(BrokenPipeError), server:  # closes its pipes, and waits
        server.kill()


@atexit.register
def stop_idle_servers() -> None:
    with NO_FORK:
        for servers in _idle.values():
            while servers:
                _stop(servers.pop())


def _disown_servers() -> None:
    """A forked process starts its own. Sharing the parent's would mix up their answers."""
    with Path(os.devnull).open("r+b", buffering=0) as nowhere:
        for server in _servers:
            server.returncode = 0  # so that it is never signalled or waited for from here
            # Closing would flush, under a lock that a thread of the parent may have held.
            for pipe in filter(None, (server.stdin, server.stdout)):
                os.dup2(nowhere.fileno(), pipe.fileno(), inheritable=False)
    _servers.clear()
    _idle.clear()


os.register_at_fork(after_in_child=_disown_servers)
