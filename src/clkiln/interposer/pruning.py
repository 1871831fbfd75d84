"""`record --prune`: drops programs from a recording, but none that a person has edited.

A program's table holds a checksum of its own text, and its files are named after their content.
"""

import contextlib
import itertools
import os
import posixpath
import re
import tomllib
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from clkiln.bundle.errors import Error
from clkiln.bundle.files import write_private
from clkiln.bundle.protection import digest
from clkiln.compiler.recorded import macros
from clkiln.compiler.recorded.model import plain
from clkiln.interposer.mirror import Mirror
from clkiln.interposer.recording import NO_TARGET, Recording, Table, is_as_written, macros_file
from clkiln.interposer.responders import Recorder
from clkiln.interposer.running import Ending, Say
from clkiln.interposer.specialising.launch_tables import without
from clkiln.text import counted, printable

# With the comments that stand directly above it, which are about it.
_TABLE_START = re.compile(r"(?m)^(?:[ \t]*#.*\n)*[ \t]*\[(?!\[program\.[^.\]]+\.recorded\]\]).*")
_PROGRAM = re.compile(r"(?m)^\[program\.([\w-]+)\]")


@dataclass
class Pruned:
    dropped: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)  # or written by hand, or by clkiln 0.1
    elsewhere: dict[str, str] = field(default_factory=dict)  # by name, another device's target


def prune_after(
    ending: Ending,
    recorder: Recorder,
    recording: Recording,
    earlier: set[str],
    skips_launches: bool,
    say: Say,
) -> bool:
    """Only after a run that shows what the application builds. Returns whether it was one."""
    doubts = {
        "the command failed": ending.status,
        "a program could not be recorded": recorder.failures,
        "the driver refused a build": ending.of_kind("failed"),
        "the command was interrupted, or a process did not end well": ending.was_cut_short,
        "a launch failed": ending.of_kind("launch") and not skips_launches,
        "some programs came from the application's binaries": ending.of_kind("binary"),
        "the command built no program": not recorder.targets,
    }
    if cause := next((cause for cause, holds in doubts.items() if holds), None):
        say(f"nothing was pruned, since {cause}")
        return False
    pruned = _prune(recording, earlier - recorder.known - recorder.new, recorder.targets)
    say(f"pruned {counted(len(pruned.dropped), 'program')} that this run did not build")
    for name in pruned.edited:
        say(f"kept {printable(name)}, which may have been edited; remove it by hand")
    for target, count in Counter(pruned.elsewhere.values()).items():
        say(f"kept {counted(count, 'program')} of {printable(target)}, which a run as that prunes")
    return True


def _prune(recording: Recording, unused: Collection[str], targets: Collection[str]) -> Pruned:
    """Of those programs, drops the ones that were recorded on these targets."""
    result, folder = Pruned(), recording.folder
    if not unused:
        return result
    with recording.locked():
        text = recording.project.read_bytes().decode()
        whole = tomllib.loads(text.removeprefix("\ufeff"))
        programs: dict[str, Table] = whole.get("program", {})
        bare = tomllib.loads(without(text, lambda *_: True).removeprefix("\ufeff"))  # of launches
        files, kept, gone = _Files(folder, programs), [], set[str]()
        for name, block in _blocks(text):
            table = programs.get(name, {})
            if name not in unused or not table:
                kept.append(block)
            elif (target := table.get("recorded-on")) and target not in targets:
                kept.append(block)
                result.elsewhere[name] = target
            elif _is_table_unedited(name, block, bare["program"][name]) and files.are_unedited(
                table
            ):
                result.dropped.append(name)
                gone |= _paths_in(table)
            else:
                kept.append(block)
        settled = {*result.dropped, *result.elsewhere}
        result.edited = [name for name in programs if name in unused and name not in settled]
        if not result.dropped:
            return result
        rest = without("".join(kept), lambda name, _: name in result.dropped)
        _refuse_other_changes(whole, rest, result.dropped, recording.project)
        write_private(recording.project, rest.encode())  # first, so that a kill breaks nothing
        named = set(re.findall(r"[\w.-]+", rest))  # by whatever path
        files.remove([path for path in gone if posixpath.basename(path) not in named])
    return result


def _blocks(text: str) -> Iterator[tuple[str, str]]:
    """Each table's text, and its name if it is a program's."""
    starts = [0, *(found.start() for found in _TABLE_START.finditer(text)), len(text)]
    for start, end in itertools.pairwise(starts):
        found = _PROGRAM.search(block := text[start:end])
        yield found[1] if found else "", block


def _is_table_unedited(name: str, block: str, table: Table) -> bool:
    """A table elsewhere in the file may add to it."""
    return is_as_written(block) and tomllib.loads(block)["program"][name] == table


def _paths_in(table: Table) -> set[str]:
    keys = "source", "headers", "macros"
    return {unit[key] for unit in table["recorded"] for key in keys if key in unit}


def _refuse_other_changes(whole: Table, rest: str, dropped: list[str], project: Path) -> None:
    gone = set(dropped)
    programs = {name: one for name, one in whole["program"].items() if name not in gone}
    with contextlib.suppress(tomllib.TOMLDecodeError):
        if {"program": {}} | tomllib.loads(rest.removeprefix("\ufeff")) == whole | {
            "program": programs
        }:
            return
    raise Error(f"cannot prune {project} as it is edited; nothing was dropped")


class _Files:
    def __init__(self, folder: Path, programs: dict[str, Table]) -> None:
        self._folder = folder
        units = (unit for table in programs.values() for unit in table.get("recorded", ()))
        self._sources = {unit.get("source") for unit in units}
        self._known: dict[str, bool] = {}

    def are_unedited(self, table: Table) -> bool:
        for name in _paths_in(table) - self._known.keys():
            self._known[name] = self._is_unedited(name, table["recorded-on"])
        return all(self._known[name] for name in _paths_in(table))

    def _is_unedited(self, name: str, target: str) -> bool:
        """A checkout may have changed its line ends. What is not there cannot be lost."""
        path = self._folder / name
        if not os.path.lexists(path):
            return True
        if path.resolve() != self._folder.resolve() / name:
            return False
        if path.is_dir():
            mirror = self._mirror_in(path)
            with_lf = {file: plain(text) for file, text in mirror.files.items()}
            forms = mirror, Mirror(files=with_lf, links=mirror.links)
            return any(one.digest().hex()[:12] == path.name[:12] for one in forms)
        data = path.read_bytes()
        if path.suffix == ".h":
            values = macros.from_header(data)[0]
            is_named = macros_file("" if target == NO_TARGET else target, values) == name
            return is_named and plain(data).split(b"\n", 2)[2:] == [
                macros.as_source(values).encode()
            ]
        return any(f"-{digest(form).hex()[:12]}" in path.name for form in (data, plain(data)))

    def _mirror_in(self, folder: Path) -> Mirror:
        mirror = Mirror()
        for path in folder.rglob("*"):
            name = path.relative_to(folder).as_posix()
            if path.is_symlink():
                target = posixpath.join(posixpath.dirname(name), path.readlink())
                mirror.links[name] = posixpath.normpath(target)
            elif path.is_file() and path.relative_to(self._folder).as_posix() not in self._sources:
                mirror.files[name] = path.read_bytes()
        return mirror

    def remove(self, names: Collection[str]) -> None:
        """A source in a folder of headers goes only if it is named itself."""
        for path in (self._folder / name for name in names):
            if not path.is_dir():
                path.unlink(missing_ok=True)
        for folder in filter(Path.is_dir, (self._folder / name for name in names)):
            mirror = self._mirror_in(folder)
            for name in (*mirror.files, *mirror.links):
                (folder / name).unlink()
            for inner in sorted([folder, *folder.rglob("*")], reverse=True):
                with contextlib.suppress(OSError):
                    inner.rmdir()
