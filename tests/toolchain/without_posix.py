"""Stands in for `python` on a system like Windows: `without_posix.py SELF [-I] [-S] -c CODE ...`.

SELF is a program that runs this file. It becomes `sys.executable`, so children lack the same.
"""

import importlib
import os
import signal
import sys
import types
from pathlib import Path

MODULES = "_posixshmem fcntl grp pty pwd readline resource syslog termios tty"
NAMES_IN_OS = """
    chown chroot confstr fchdir fchmod fchown fdatasync fork forkpty fpathconf fstatvfs fwalk
    getegid geteuid getgid getgroups getloadavg getpgid getpgrp getpriority getsid getuid getxattr
    environb getenvb killpg lchown lockf memfd_create mkfifo mknod nice openpty pathconf pidfd_open
    pipe2 posix_fadvise posix_fallocate posix_spawn posix_spawnp pread preadv pwrite pwritev readv
    register_at_fork sched_getaffinity sched_setaffinity sched_yield sendfile setpgid setpgrp
    setsid statvfs sync sysconf ttyname uname wait wait3 wait4 waitid writev
    O_CLOEXEC O_DIRECTORY O_NOCTTY O_NOFOLLOW O_NONBLOCK O_PATH O_SYNC O_TMPFILE
    WCOREDUMP WEXITSTATUS WIFEXITED WIFSIGNALED WNOHANG WTERMSIG
"""
KEPT_IN_SIGNAL = """
    SIGABRT SIGFPE SIGILL SIGINT SIGSEGV SIGTERM SIG_DFL SIG_IGN Handlers Signals NSIG
    default_int_handler getsignal raise_signal set_wakeup_fd signal strsignal valid_signals
"""
POPEN_OPTIONS = {"pass_fds", "preexec_fn", "process_group", "start_new_session", "umask", "user"}
# These have other code for Windows. Here they need POSIX, so they are imported while it is there.
PORTABLE = "ctypes.util numpy platform platformdirs selectors shutil subprocess tempfile"


def remove(module, names):
    """Modules that have imported it already keep the whole of it."""
    stripped = sys.modules[module.__name__] = types.ModuleType(module.__name__)
    vars(stripped).update({name: one for name, one in vars(module).items() if name not in names})


def refuse_posix_options(popen):
    class Popen(popen):
        def __init__(self, *arguments, **options):
            if given := POPEN_OPTIONS & set(options):
                raise ValueError(f"{given} is not supported on Windows")
            super().__init__(*arguments, **options)

    return Popen


def refuse_to_move_open_files(event, arguments):
    if event in ("os.rename", "os.remove"):
        held = {link.resolve() for link in Path("/proc/self/fd").iterdir()}
        for path in arguments[: 2 if event == "os.rename" else 1]:
            if Path(os.fsdecode(path)).resolve() in held:
                raise PermissionError(f"{path} is open, and cannot be replaced on Windows")


def main():
    for name in PORTABLE.split():
        importlib.import_module(name)
    sys.modules["subprocess"].Popen = refuse_posix_options(sys.modules["subprocess"].Popen)
    sys.addaudithook(refuse_to_move_open_files)
    sys.modules.update(dict.fromkeys(MODULES.split()))
    remove(os, NAMES_IN_OS.split())
    remove(signal, {name for name in dir(signal) if name[0] != "_"} - set(KEPT_IN_SIGNAL.split()))
    remove(sys.modules["select"], ("poll", "epoll"))
    sys.executable = sys.argv[1]
    code, *arguments = sys.argv[sys.argv.index("-c") + 1 :]
    sys.argv = ["-c", *arguments]
    exec(code, {"__name__": "__main__"})


if __name__ == "__main__":
    main()
