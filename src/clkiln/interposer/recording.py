"""A recording: a project that grows by one program for each build that it has not seen."""

import contextlib
import json
import os
import re
import threading
import tomllib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from clkiln.backends.registry import CATALOGUE
from clkiln.bundle import records
from clkiln.bundle.errors import Error
from clkiln.bundle.files import PRIVATE, PRIVATE_FOLDER, naming_write_errors, write_private
from clkiln.bundle.protection import digest
from clkiln.compiler.errors import UsageError
from clkiln.compiler.recorded import macros, words
from clkiln.compiler.recorded.model import (
    MARK,
    RecordedUnit,
    content_digest,
    is_module,
    may_have_marks,
    source_digest,
)
from clkiln.compiler.request.program import PROJECT_FILE
from clkiln.compiler.request.project import RECORDING_SIZE_LIMIT
from clkiln.interposer.capture import CannotRecord, Capture

_FIRST_LINES = b"""# Written by `clkiln record`, which keeps whatever you edit.
# A program's `options` are what it is built with. Its `recorded` tables are what it answers to.
"""
_FLUSHING = "-cl-denorms-are-zero"  # which a back end does for a whole program
# The other options of a link only permit, and must define no macro in its sources.
_FOR_A_LINK = (_FLUSHING, "-cl-no-subgroup-ifp")
NO_TARGET = "other"

Table = dict[str, Any]
Write = Callable[[Path, bytes], object]


@dataclass(frozen=True)
class Build:
    """What one kind of device is asked to make a program of."""

    units: tuple[Capture, ...]
    link_words: tuple[str, ...]
    target: str  # empty if clkiln has none for it
    device: str
    fingerprint: bytes
    is_upgraded: bool = False

    @property
    def id(self) -> str:
        units = b"".join(unit.identity for unit in self.units)
        device = self.target + " upgraded" * self.is_upgraded
        return digest(records.strings(device, units, *self.link_words)).hex()[:12]

    def refuse_what_no_project_holds(self) -> None:
        if refused := words.sort_out(self.link_words, CATALOGUE.options)[1]:
            raise CannotRecord(f"clkiln cannot honour its option {refused[0]}")
        flushing = {_FLUSHING in (*unit.words, *self.link_words) for unit in self.units}
        if len(flushing) > 1:
            raise CannotRecord(f"only some of its sources have {_FLUSHING}")
        try:
            "".join(word for unit in self.units for word in unit.words).encode()
        except UnicodeEncodeError:
            raise CannotRecord("its options are not UTF-8") from None


class Recording:
    def __init__(self, folder: Path, write: Write = write_private) -> None:
        self.folder, self.project, self._write = folder, folder / PROJECT_FILE, write
        self._lock = threading.Lock()
        self._seen = (0, 0, 0)  # the file's inode, size and time when it was last read
        self._names: set[str] = set()
        self._by_id: dict[str, tuple[str, list[Table]]] = {}
        self._of_format_1: dict[object, list[tuple[str, list[RecordedUnit]]]] = {}

    def start(self) -> None:
        with naming_write_errors(self.folder):
            self.folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        with self.locked():
            is_ours = self._by_id or self._of_format_1 or not self.project.exists()
            if not (is_ours or _FIRST_LINES.partition(b",")[0] in self.project.read_bytes()):
                raise UsageError(f"{self.project} is not a recording; record into another folder")

    def recorded_names(self) -> set[str]:
        with self.locked():
            return {name for name, _ in self._by_id.values()} | {
                name for alike in self._of_format_1.values() for name, _ in alike
            }

    def restore(self, build: Build) -> str | None:
        """The name of the program that has this build, whose lost files are written again."""
        with self.locked():
            if build.id not in self._by_id:
                return self._in_format_1(build)
            name, tables = self._by_id[build.id]
            for unit, table in zip(build.units, tables, strict=False):
                paths = {key: str(table.get(key, "")) for key in ("source", "headers", "macros")}
                if not any(Path(path).is_absolute() or ".." in path for path in paths.values()):
                    padding = unit.mirror.padding
                    self._write_files(build, unit, RecordedUnit(**paths, padding=padding))  # type: ignore[arg-type]
            return name

    def add(self, build: Build, title: str) -> str:
        """The files come first, and then the table in one write, so that a kill loses nothing."""
        with self.locked():
            if build.id in self._by_id:  # another process was quicker
                return self._by_id[build.id][0]
            name = f"{title}-{build.id}"
            while name in self._names:
                name += "_"
            stored: list[RecordedUnit] = []
            for unit in build.units:
                stored.append(self._stored(build, unit, title, [one.source for one in stored]))
            text = _table(name, build, stored).encode()
            if self._seen[1] + len(text) > RECORDING_SIZE_LIMIT:
                raise CannotRecord(f"{self.project} is full; record into another folder")
            for unit, own in zip(build.units, stored, strict=True):
                self._write_files(build, unit, own)
            self._append(text if self._seen[1] else _FIRST_LINES + text)
            self._names.add(name)
            self._by_id[build.id] = name, [vars(one) for one in stored]
            return name

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        import filelock

        with self._lock, naming_write_errors(self.folder), filelock.FileLock(self.folder / ".lock"):
            if self._state() != self._seen:
                self._read()
            yield

    def _state(self) -> tuple[int, int, int]:
        if not self.project.exists():
            return 0, 0, 0
        status = self.project.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _read(self) -> None:
        state = self._state()
        try:
            text = self.project.read_text("utf-8-sig") if state[1] else ""
            programs: dict[str, Table] = dict(tomllib.loads(text).get("program", {}))
            self._names, self._by_id, self._of_format_1 = set(programs), {}, {}
            for name, table in programs.items():
                if "recorded-id" in table:
                    self._by_id[table["recorded-id"]] = name, table.get("recorded", [])
                elif "recorded" in table:
                    self._note_format_1(name, table)
        except (ValueError, OSError, TypeError, LookupError, AttributeError) as error:
            raise UsageError(f"cannot add to {self.project}: {error}") from None
        self._seen = state

    def _append(self, text: bytes) -> None:
        self.project.touch(PRIVATE)
        with self.project.open("ab", buffering=0) as file:
            try:
                if file.write(text) != len(text):
                    raise Error(f"cannot write {self.project}: the disk is full")
                os.fsync(file.fileno()) if self._write is write_private else None
            except BaseException:
                file.truncate(self._seen[1])
                raise
        self._seen = self._state()

    def _note_format_1(self, name: str, table: Table) -> None:
        units = [
            RecordedUnit(one["source"], tuple(one.get("options", ())), one.get("headers", ""))
            for one in table["recorded"]
        ]
        with contextlib.suppress(OSError):  # without its source, it is no program
            sources = [unit.read_source(self.folder) for unit in units]
            asked = [[u.marked(word) for word in u.options if word[:2] != "-I"] for u in units]
            key = _question(sources, asked, table.get("recorded-link-options", ()))
            self._of_format_1.setdefault(key, []).append((name, units))

    def _in_format_1(self, build: Build) -> str | None:
        """Format 1 has no ids, and does not know its device's macros."""
        if not self._of_format_1 or build.is_upgraded or any(unit.macros for unit in build.units):
            return None

        def holds(stored: RecordedUnit, unit: Capture) -> bool:
            files = (self.folder / stored.headers).rglob("*") if stored.headers else ()
            own = {content_digest(file.read_bytes()) for file in files if file.is_file()}
            return all(content_digest(text) in own for text in unit.mirror.files.values() if text)

        sources, asked = [u.source for u in build.units], [u.words for u in build.units]
        alike = self._of_format_1.get(_question(sources, asked, build.link_words), ())
        return next((name for name, units in alike if all(map(holds, units, build.units))), None)

    def _stored(self, build: Build, unit: Capture, title: str, taken: list[str]) -> RecordedUnit:
        """Programs share equal files, unless the user has edited those."""
        mirror, headers = unit.mirror, ""
        if mirror.files or MARK.search("".join(unit.words)) or may_have_marks(unit.source):
            headers = f"headers/{mirror.digest().hex()[:12]}"
            if not mirror.is_unedited_in(self.folder / headers):
                headers += f"-{build.id}"
        place = RecordedUnit("", headers=headers, padding=mirror.padding)
        text = _unmarked(unit.source, place)
        stem = f"{place.folder(0)}/" * mirror.holds_source + f"{title}-{digest(text).hex()[:12]}"
        suffix = "spv" if is_module(text) else "cl"
        path = self.folder / (source := f"{stem}.{suffix}")
        if source in taken or (path.exists() and path.read_bytes() != text):
            source = f"{stem}-{build.id}.{len(taken) + 1}.{suffix}"
        searched = [f"-I{place.folder(number)}" for number in mirror.searched]
        return replace(
            place,
            source=source,
            options=(*searched, *map(place.unmarked, unit.words)),
            macros=macros_file(build.target, unit.macros) if unit.macros else "",
            device_options=unit.device_options,
        )

    def _write_files(self, build: Build, unit: Capture, stored: RecordedUnit) -> None:
        # From another current folder, the same build has its headers in other places.
        if stored.headers.startswith(f"headers/{unit.mirror.digest().hex()[:12]}"):
            unit.mirror.write(self.folder / stored.headers, self._write)
        files = {stored.source: _unmarked(unit.source, stored)}
        files[stored.macros] = macros.as_header(unit.macros, build.device, build.fingerprint)
        for name, text in files.items():
            if name and not (path := self.folder / name).exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                self._write(path, text)


def _question(
    sources: Sequence[bytes], asked: Sequence[Sequence[str]], link: Sequence[str]
) -> object:
    options = (tuple(MARK.sub("", word) for word in own) for own in asked)
    return *(source_digest(source).digest for source in sources), *options, tuple(link)


def _unmarked(source: bytes, place: RecordedUnit) -> bytes:
    return os.fsencode(place.unmarked(os.fsdecode(source))) if may_have_marks(source) else source


def _built_with(unit: Capture, stored: RecordedUnit) -> list[str]:
    read = [words.read(word, unit.quoting or words.ESCAPED) for word in stored.options]
    has_marks = may_have_marks(unit.source) or MARK.search("".join(unit.words))
    # First, so that an #include_next in a header that it finds still has all folders before it.
    return [*(["-I."] if has_marks else []), *words.sort_out(read, CATALOGUE.options)[0]]


def _table(name: str, build: Build, stored: Sequence[RecordedUnit]) -> str:
    own = list(map(_built_with, build.units, stored))
    shared = [word for word in build.link_words if word in _FOR_A_LINK]
    if len(own) == 1:
        shared, own = [*own[0], *shared], [[]]
    entries: Table = {
        "sources": stored[0].source,
        "link": [one.source for one in stored[1:]],
        "options": shared,
        "recorded-link-options": build.link_words,
        "recorded-on": build.target or NO_TARGET,
        "recorded-quoting": next((unit.quoting for unit in build.units if unit.quoting), ""),
        "recorded-upgrade": build.is_upgraded,
        "recorded-id": build.id,
    }
    lines = [f"[program.{name}]", *_lines(entries)]
    for one, options in zip(stored, own, strict=True):
        entries = {key.replace("_", "-"): value for key, value in vars(one).items()}
        lines += [f"[[program.{name}.recorded]]", *_lines(entries | {"build-options": options})]
    return with_checksum(lines)


def with_checksum(lines: Sequence[str]) -> str:
    return "\n".join(["", lines[0], _checksum(lines), *lines[1:], ""])


def _checksum(lines: Sequence[str]) -> str:
    text = "\n".join(lines).encode()
    return f"# {digest(text).hex()[:8]}, by which --prune tells an edit"


def is_as_written(table: str) -> bool:
    lines = table.replace("\r\n", "\n").strip().split("\n")
    return lines[1:2] == [_checksum([*lines[:1], *lines[2:]])]


def macros_file(target: str, values: macros.Values) -> str:
    return f"devices/{digest(repr((target, values)).encode()).hex()[:12]}.h"


def _lines(entries: Table) -> Iterator[str]:
    """JSON's strings are TOML's too, but for one character."""
    for key, value in entries.items():
        if value:
            yield f"{key} = {json.dumps(value, ensure_ascii=False)}".replace("\x7f", "\\u007f")


def title_of(kernels: Sequence[str]) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", kernels[0])[:40] if kernels else "program"
