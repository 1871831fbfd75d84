"""What lets one thread of an application fork while another builds."""

import contextlib
import functools
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from clkiln.toolchain import host

# Held while a child is started. A fork then would copy the child's end of each new pipe, and
# `Popen` would wait until the forked process ends.
NO_FORK = threading.RLock()


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder. A `TemporaryDirectory` would be removed when a forked process exits."""
    folder = tempfile.mkdtemp(prefix="clkiln-")
    try:
        yield Path(folder).resolve()
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _unlock_cached_properties() -> None:
    """In Python 3.11 each has one lock for all instances, and its holder is not forked."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("clkiln.")]
    classes = (c for module in modules for c in vars(module).values() if isinstance(c, type))
    for member in (member for each in classes for member in vars(each).values()):
        if isinstance(member, functools.cached_property):
            vars(member)["lock"] = threading.RLock()


host.at_fork(
    before=NO_FORK.acquire, after_in_parent=NO_FORK.release, after_in_child=NO_FORK.release
)
if sys.version_info < (3, 12):
    host.at_fork(after_in_child=_unlock_cached_properties)
