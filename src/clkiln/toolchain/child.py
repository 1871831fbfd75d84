"""The one way to call a function in a child process, which may crash or hang without harm.

The function and its value travel pickled. An `Error` that it raises is raised again by the caller.
"""

import os
import pickle
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, Generic, NamedTuple, TypeVar

from clkiln.bundle.errors import Error
from clkiln.toolchain import host, servers
from clkiln.toolchain.errors import LimitExceeded, ToolchainError
from clkiln.toolchain.forks import scratch_folder
from clkiln.toolchain.process import Budget, Outcome, Supervisor, python_command, read_log

T = TypeVar("T")

_CALL_FILE, _ANSWER_FILE = "call.pickle", "answer.pickle"


@dataclass(frozen=True)
class Reply(Outcome, Generic[T]):
    """How a call ended. Its `stdout` is the pickled answer."""

    @property
    def answered(self) -> bool:
        return self.status == 0 and bool(self.stdout)

    def value(self) -> T:
        """What the function returned. If it raised an `Error`, so does this."""
        answer: T | Error = pickle.loads(self.stdout)
        if isinstance(answer, Error):
            raise answer
        return answer


class ForkServer(NamedTuple):
    """A child that keeps a library loaded, and forks for each call so that calls share no state."""

    name: str  # for messages
    library: Path  # calls for one library share their servers, and so their environment
    load: Callable[[], object]  # called in the server before each fork


def call(
    function: Callable[[], T],
    environment: Mapping[str, str],
    budget: Budget,
    supervisor: Supervisor,
    place: Path | ForkServer,
) -> Reply[T]:
    """Calls it in a new interpreter that starts in the folder `place`, or in a fork of a server.

    The child sees only `environment`. A limit raises, and a crash is told by the reply.
    """
    if isinstance(place, Path):
        store_call(function, place)
        outcome = supervisor.run(command(), budget, folder=place, environment=environment)
        return stored_reply(place, outcome.status, outcome.log)
    request = partial(_serve, place.load, function, budget)
    try:
        with servers.borrow(place.library, environment) as server, supervisor.watch(server.process):
            reply: Reply[T] = server.ask(request, budget.seconds_left)
    except TimeoutError:
        raise LimitExceeded("time", place.name) from None
    except servers.ENDED:
        supervisor.raise_if_cancelled()
        raise ToolchainError(f"the process that holds {place.library.name} ended early") from None
    reply.raise_if_over_budget(place.name, budget)
    return reply


def call_in_foreground(function: Callable[[], T], environment: Mapping[str, str]) -> Reply[T]:
    """Like `call`, with no limit, and with this process's streams and `environment` added to its.

    It forks where it can, to spare the imports, so it is not for a process with threads.
    """
    if host.IS_LINUX:
        return Reply(*host.run_forked(partial(_answer_with, environment, function)), "")
    with scratch_folder() as folder:
        store_call(function, folder)
        with Supervisor().spawn(command(folder), env={**os.environ, **environment}) as process:
            return stored_reply(folder, process.wait())


def store_call(function: Callable[[], object], folder: Path) -> None:
    (folder / _CALL_FILE).write_bytes(pickle.dumps(function))
    (folder / _ANSWER_FILE).write_bytes(b"")


def command(folder: Path = Path()) -> list[str]:
    """The command that makes the call stored in a folder. It can be given to gdb, or to a user."""
    return python_command(__name__, folder)


def stored_reply(folder: Path, status: int, log: str = "") -> Reply[Any]:
    return Reply(status, (folder / _ANSWER_FILE).read_bytes(), log)


def main() -> None:
    host.die_with_parent()
    folder = Path(sys.argv[1])
    function = pickle.loads((folder / _CALL_FILE).read_bytes())
    # Not an orderly exit: some drivers hang or crash as they unload.
    os._exit(_answer(function, (folder / _ANSWER_FILE).open("wb")))


def _serve(load: Callable[[], object], function: Callable[[], T], budget: Budget) -> Reply[T]:
    """Runs in a fork server: makes one call in a fork, and gathers what that prints."""

    def answer_within_budget(pipe: IO[bytes]) -> int:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
        host.die_at_file_size_limit()
        host.limit_process(os.getpid(), budget.memory, budget.file_size)
        return _answer(function, pipe)

    load()
    with tempfile.TemporaryFile() as log:
        return Reply(*host.run_forked(answer_within_budget), read_log(log))


def _answer_with(variables: Mapping[str, str], function: Callable[[], T], file: IO[bytes]) -> int:
    os.environ.update(variables)
    return _answer(function, file)


def _answer(function: Callable[[], object], file: IO[bytes]) -> int:
    """Runs in the child, and returns its exit status: 1 after `sys.exit`, and 2 after a bug."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when this process ends
    try:
        try:
            answer = function()
        except Error as error:
            answer = error
        pickle.dump(answer, file)
        file.flush()
    except SystemExit as stop:
        if isinstance(stop.code, str):
            print(stop.code, file=sys.stderr)
        return 1
    except Exception:  # noqa: BLE001 - the log tells the parent
        traceback.print_exc()
        return 2
    finally:
        host.flush_streams()
    return 0
