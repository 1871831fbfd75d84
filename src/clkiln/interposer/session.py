"""Runs an application under the interposer, and tells afterwards what happened."""

import contextlib
import json
import os
import signal
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clkiln.bundle.errors import Error
from clkiln.bundle.reader import Bundle
from clkiln.interposer import library
from clkiln.text import counted, printable
from clkiln.toolchain import host
from clkiln.toolchain.forks import scratch_folder

Say = Callable[[str], None]

_OWN_VARIABLES = (
    "CLKILN_BUNDLE",
    "CLKILN_STRICT",
    "_CLKILN_SERVER",
    "_CLKILN_COMPILE",
    "_CLKILN_IDENTITY",
)
_NO_CACHES = {"PYOPENCL_NO_CACHE": "1", "OPENCV_OPENCL_CACHE_ENABLE": "false"}
_CACHE_FOLDERS = "hashcat", "opencv", "pyopencl"
_MISSES = {
    "source": "the bundle lacks the source",
    "options": "the options differ",
    "headers": "a header differs",
    "image": "the bundle has no image for the device",
    "bundle": "the bundle cannot be used",
}
_MOST_EXAMPLES, _LONGEST_EXAMPLE = 3, 500


@dataclass(frozen=True)
class Event:
    kind: str  # start, hit, miss, failed, binary or time
    subject: str
    detail: str


@dataclass(frozen=True)
class Ending:
    status: int
    events: list[Event]

    def of_kind(self, kind: str) -> list[Event]:
        return [event for event in self.events if event.kind == kind]


def record(command: Sequence[str], folder: Path, as_gpu: str | None, say: Say) -> int:
    from clkiln.interposer import identity, suggestions
    from clkiln.interposer.recording import Recording
    from clkiln.interposer.responders import Recorder

    pretended = identity.named(as_gpu) if as_gpu else None
    recording = Recording(folder.absolute())
    recording.start()
    recorder = Recorder(recording, _warning_once(say), pretended.target if pretended else "")
    with scratch_folder() as scratch, _served(scratch, recorder) as settings:
        if pretended:
            (scratch / "identity").write_bytes(pretended.packed())
            settings |= {"_CLKILN_IDENTITY": str(scratch / "identity"), **_some_driver()}
        ending = _run(command, settings | _NO_CACHES, scratch, say)
    new = sum(added.is_new for added in recorder.added)
    known = len({added.name for added in recorder.added}) - new
    already = f", and saw {known} that it had already" if known else ""
    say(f"recorded {counted(new, 'new program')} in {folder}{already}")
    if new and (late := suggestions.late_values(recording.project)):
        say(
            f"some programs differ only in numbers; to serve any, put late = {json.dumps(late)} "
            f"at the top of {folder / recording.project.name}"
        )
    if binaries := len(ending.of_kind("binary")):
        say(
            f"warning: {counted(binaries, 'program')} came from binaries; only builds from "
            "source are recorded, so if the application took these from a cache, "
            "empty it and record again"
        )
    if failed := len(ending.of_kind("failed")):
        say(f"the driver refused {counted(failed, 'build')}; a bundle will answer none of those")
    return ending.status or int(bool(recorder.failures))


def compile_for(command: Sequence[str], say: Say) -> int:
    from clkiln.interposer.requests import Decision
    from clkiln.interposer.responders import Compiler

    compiler = Compiler(_warning_once(say))
    with scratch_folder() as scratch, _served(scratch, compiler) as settings:
        ending = _run(command, settings | {"_CLKILN_COMPILE": "1"}, scratch, say)
    counts = Counter(compiler.decisions)
    say(
        f"compiled {counted(counts[Decision.ANSWERED], 'program')}, refused "
        f"{counts[Decision.REFUSED]}, and left {counts[Decision.FOR_THE_DRIVER]} to the driver"
    )
    return ending.status


def answer_from(command: Sequence[str], bundle: Path, strict: bool, say: Say) -> int:
    """A bundle that is there but damaged is the interposer's to report, as when it is shipped."""
    if not bundle.is_file():
        Bundle.open(bundle)  # which says why not
    settings = {"CLKILN_BUNDLE": str(bundle.absolute()), "CLKILN_STRICT": str(int(strict))}
    with scratch_folder() as scratch:
        ending = _run(command, settings, scratch, say)
    hits, misses = ending.of_kind("hit"), ending.of_kind("miss")
    seconds = sum(int(event.detail) for event in ending.of_kind("time")) / 1e6
    counts = f"{counted(len(hits), 'build')} answered from {bundle}, {len(misses)} missed"
    say(f"{counts}; making programs took {seconds:.3f} s")
    for reason, count in Counter(miss.subject for miss in misses).most_common():
        say(f"  {count} because {_MISSES.get(reason, reason)}")
        details = dict.fromkeys(miss.detail for miss in misses if miss.subject == reason)
        for detail in list(details)[:_MOST_EXAMPLES]:
            say(f"    {printable(detail[:_LONGEST_EXAMPLE])}")
    if binaries := len(ending.of_kind("binary")):
        say(f"  {counted(binaries, 'program')} came from the application's own binaries")
    return ending.status


def _warning_once(say: Say) -> Say:
    said: set[str] = set()

    def warn(message: str) -> None:
        if message not in said:
            said.add(message)
            say(f"warning: {printable(message)}")

    return warn


def _some_driver() -> dict[str, str]:
    """On a machine with no OpenCL at all, the embedded CPU runtime plays the GPU."""
    from clkiln.toolchain.opencl import POCL, installed_drivers, runtime_environment

    if installed_drivers():
        return {}
    loader = POCL.install() / "lib/libOpenCL.so.1"
    return {**runtime_environment(alone=True), "CLKILN_OPENCL_LIBRARY": str(loader)}


@contextlib.contextmanager
def _served(scratch: Path, respond: Callable[[Any], Any]) -> Iterator[dict[str, str]]:
    """Yields the variables that lead every build here, past the application's own caches."""
    from clkiln.interposer.requests import serving

    with host.short_path(scratch) as short, serving(short / "socket", respond):
        cache = _cache_home_without_binaries(scratch / "cache")
        yield {"_CLKILN_SERVER": str(short / "socket"), "XDG_CACHE_HOME": str(cache)}


def _cache_home_without_binaries(folder: Path) -> Path:
    folder.mkdir()
    real = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    for entry in real.glob("*"):
        if entry.name not in _CACHE_FOLDERS:
            (folder / entry.name).symlink_to(entry.absolute())
    return folder


def _every_way_in(folder: Path) -> dict[str, str]:
    """No one way reaches every application, and the library acts only on the first that does."""
    own = str(folder / library.LIBRARY)
    ways = {
        "LD_LIBRARY_PATH": [
            str(folder / library.STAND_IN_FOLDER),
            os.environ.get("LD_LIBRARY_PATH"),
        ],
        "LD_PRELOAD": [os.environ.get("LD_PRELOAD"), own],  # a sanitizer must stay first
        "OPENCL_LAYERS": [os.environ.get("OPENCL_LAYERS"), own],
    }
    return {name: ":".join(filter(None, paths)) for name, paths in ways.items()}


def _run(command: Sequence[str], settings: Mapping[str, str], scratch: Path, say: Say) -> Ending:
    host.require_toolchain()
    folder, log = library.cached(), scratch / "log"
    log.touch()
    if set(str(folder)) & set(" :"):  # at which the dynamic linker would split its path
        (scratch / "interposer").symlink_to(folder)
        folder = scratch / "interposer"
    inherited = {name: value for name, value in os.environ.items() if name not in _OWN_VARIABLES}
    environment = {**inherited, **settings, **_every_way_in(folder), "CLKILN_LOG": str(log)}
    try:
        application = subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        raise Error(f"cannot run {command[0]}: {error.strerror}") from None
    with _passing_on_signals(application):
        status = application.wait()
    lines = log.read_bytes().decode(errors="replace").split("\n")
    events = [Event(*line.split("\t", 2)) for line in lines if line.count("\t") >= 2]
    if status < 0:
        say(f"{command[0]} ended on a signal: {signal.strsignal(-status)}")
    if not events:
        say(f"warning: {command[0]} made no OpenCL call that clkiln could see")
    return Ending(128 - status if status < 0 else status, events)


@contextlib.contextmanager
def _passing_on_signals(application: "subprocess.Popen[bytes]") -> Iterator[None]:
    """The application decides how to end. Ctrl-C reaches it from the terminal."""
    before = {signal.SIGINT: signal.signal(signal.SIGINT, lambda *_: None)}
    for number in host.ENDING_SIGNALS:
        before[number] = signal.signal(number, lambda sent, _: application.send_signal(sent))
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
