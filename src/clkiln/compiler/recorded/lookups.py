"""A file that a compiler seeks, and the search that finds it as native/search.c will."""

import os
import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntFlag
from pathlib import Path
from typing import NamedTuple

from clkiln.compiler.source import includes
from clkiln.compiler.source.search import file_identity

BESIDE = -1  # the place of a file that no searched folder gave


class LookupKind(IntFlag):
    ANGLED = 1
    NEXT = 2
    FORCED = 4  # by -include
    PROBE = 8  # by __has_include, which does not read the file
    IMPORT = 16


class LookupStep(NamedTuple):
    name: str
    kind: LookupKind


Lookup = tuple[LookupStep, ...]  # from the source, through the files that include one another


class Found(NamedTuple):
    folder: str
    name: str
    place: int  # among the searched folders
    file: Path
    reached: int = BESIDE  # the place behind which its #include_next goes on

    @property
    def path(self) -> str:
        return posixpath.join(self.folder, self.name)


@dataclass(frozen=True)
class Search:
    here: Path
    beside: str | None  # where the source's own quoted names are sought first
    folders: Sequence[str]
    root: str = ""  # where absolute names lead
    locate: Callable[[Path], Path | None] = lambda path: path
    forwarded: Mapping[str, str] = field(default_factory=dict)  # as a reader's; before `root`

    def without_repeats(self) -> "Search":
        first: dict[object, str] = {}
        for folder in self.folders:
            first.setdefault(file_identity(self.here / folder) or folder, folder)
        return replace(self, folders=list(first.values()))

    def forwards(self, name: str) -> str | None:
        return self.forwarded.get(includes.as_overlay_reads(name)) if self.forwarded else None

    def find(self, step: LookupStep, includer: Found | None) -> Found | None:
        name, places = step.name, list(enumerate(self.folders))
        reached = includer.reached if includer and not name.startswith("/") else BESIDE
        if forwarded := self.forwards(name):
            name, places = forwarded, [(BESIDE, "")]
        elif name.startswith("/"):
            name = os.path.normpath(name).lstrip("/") if self.root else name
            places = [(BESIDE, self.root)]
        elif step.kind & LookupKind.NEXT and reached != BESIDE:
            places = places[reached + 1 :]
        elif not step.kind & LookupKind.ANGLED:
            beside = "." if step.kind & LookupKind.FORCED else self.beside
            if (beside := posixpath.dirname(includer.path) if includer else beside) is not None:
                places.insert(0, (BESIDE, beside))
        for place, folder in places:
            file = self.locate(self.here / folder / name)
            if file and "\0" not in name and os.path.isfile(file):  # noqa: PTH113 - for long names
                return Found(folder, name, place, file, reached if place == BESIDE else place)
        return None
