"""The child that holds libLLVM. It forks for each request, so none sees another's state.

Loading LLVM costs more than most requests do, and it cannot live in clkiln's own process: it
needs its own libstdc++, exits on errors, and must be stoppable at a limit.
"""

import os
import pickle
import resource
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from typing import IO

from clkiln.bundle.errors import Error
from clkiln.compiler.ir import llvm
from clkiln.toolchain.process import die_with_parent, read_log


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when this process ends
    llvm.open_library(sys.argv[1])
    while True:
        try:
            function, arguments, libraries, memory = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        for path in libraries:
            llvm.library(path)
        with tempfile.TemporaryFile() as reply, tempfile.TemporaryFile() as log:
            if (pid := os.fork()) == 0:
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
                os._exit(_answer(function, arguments, memory, reply))
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            reply.seek(0)
            pickle.dump((status, reply.read(), read_log(log)), sys.stdout.buffer)
        sys.stdout.buffer.flush()


def _answer(
    function: Callable[..., object], arguments: tuple[object, ...], memory: int, reply: IO[bytes]
) -> int:
    try:
        die_with_parent()
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # so that the parent sees the cause
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if resource.getrlimit(resource.RLIMIT_DATA)[1] == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
        try:
            answer = function(*arguments)
        except Error as error:
            answer = error
        pickle.dump(answer, reply)
        reply.flush()
    except SystemExit:
        return 1
    except BaseException:  # noqa: BLE001 - a forked child must never return into the loop
        traceback.print_exc()
        return 2
    finally:
        sys.stderr.flush()
    return 0
