"""Child interpreters that stay, to answer one call after another."""

import atexit
import contextlib
import gc
import importlib
import os
import pickle
import signal
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from clkiln.toolchain import host
from clkiln.toolchain.forks import NO_FORK
from clkiln.toolchain.process import python_command

T = TypeVar("T")

# What `Server.ask` raises when the process dies before or while it answers.
ENDED = (BrokenPipeError, EOFError, pickle.UnpicklingError)

# NO_FORK guards both.
_running: set["Server"] = set()
_idle: defaultdict[Path | None, list["Server"]] = defaultdict(list)  # None: not yet used


class Server:
    """One such interpreter. It ends when its standard input is closed."""

    def __init__(
        self,
        environment: Mapping[str, str],
        launcher: Sequence[str] = (),
        imports: Sequence[str] = (),
    ) -> None:
        self.environment = environment
        with NO_FORK:
            self.process = subprocess.Popen(
                [*launcher, *python_command(__name__, *imports)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=environment,
            )
            _running.add(self)

    def ask(self, function: Callable[[], T], seconds: float) -> T:
        """Calls the function in the server. Raises `TimeoutError`, or one of `ENDED`."""
        assert self.process.stdin and self.process.stdout
        pickle.dump(function, self.process.stdin)
        self.process.stdin.flush()
        if not host.wait_readable(self.process.stdout, seconds):
            raise TimeoutError
        answer: T = pickle.load(self.process.stdout)
        return answer

    def stop(self) -> None:
        with NO_FORK:
            _running.discard(self)
        with contextlib.suppress(BrokenPipeError), self.process:  # closes its pipes, and waits
            self.process.kill()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when this process ends
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing is printed among the answers
    gc.set_threshold(100_000)  # as in the command itself
    for module in sys.argv[1:]:
        importlib.import_module(module)
    with contextlib.suppress(EOFError):
        while True:
            pickle.dump(pickle.load(sys.stdin.buffer)(), answers)
            answers.flush()


def start_ahead(environment: Mapping[str, str], imports: Sequence[str]) -> None:
    """Starts a server for whichever library is asked for first, so that nobody waits for it."""
    with NO_FORK:
        if not _running:
            _idle[None].append(Server(environment, imports=imports))


@contextlib.contextmanager
def borrow(library: Path, environment: Mapping[str, str]) -> Iterator[Server]:
    """An idle server for the library, or else a new one. It is stopped if the block fails."""
    with NO_FORK:
        idle = _idle[library]
        if not idle and _idle[None] and _idle[None][-1].environment == environment:
            idle = _idle[None]
        while idle and idle[-1].process.poll() is not None:
            idle.pop().stop()
        server = idle.pop() if idle else Server(environment)
    try:
        yield server
    except BaseException:
        server.stop()
        raise
    with NO_FORK:
        _idle[library].append(server)


@atexit.register
def _stop_idle() -> None:
    with NO_FORK:
        for idle in _idle.values():
            while idle:
                idle.pop().stop()


def _disown() -> None:
    """Makes a forked process forget its parent's servers. Sharing them would mix up answers."""
    with Path(os.devnull).open("r+b", buffering=0) as nowhere:
        for server in _running:
            server.process.returncode = 0  # so that it is never signalled or waited for from here
            # Closing would flush, under a lock that a thread of the parent may have held.
            for pipe in filter(None, (server.process.stdin, server.process.stdout)):
                os.dup2(nowhere.fileno(), pipe.fileno(), inheritable=False)
    _running.clear()
    _idle.clear()


host.at_fork(after_in_child=_disown)
