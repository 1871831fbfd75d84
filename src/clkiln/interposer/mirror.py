"""Copies of the files that compilers read for a source, laid out so that they are found again."""

import os
import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from clkiln.bundle.errors import Error
from clkiln.bundle.files import write_private
from clkiln.bundle.protection import digest
from clkiln.compiler.recorded.confinement import forwarded_from
from clkiln.compiler.recorded.lookups import BESIDE, Found, Lookup, LookupKind, LookupStep, Search
from clkiln.compiler.recorded.model import LINKS, MARK, PADDING, ROOT
from clkiln.compiler.recorded.survey import Survey
from clkiln.compiler.source.includes import as_overlay_reads
from clkiln.compiler.source.search import file_identity
from clkiln.toolchain.forks import scratch_folder

_KEEP = ".keep"  # holds a folder that only a `..` passes through


@dataclass
class Mirror:
    """The paths start at a unit's folder of headers."""

    padding: int = 0
    files: dict[str, bytes] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    searched: list[str] = field(default_factory=list)  # in order, without their padding
    holds_source: bool = False  # in folder 0, since its own quoted names are found there first

    def folder(self, number: str) -> str:
        return number + PADDING * self.padding

    def digest(self) -> bytes:
        contents = sorted((name, digest(text)) for name, text in self.files.items())
        return digest(repr((contents, sorted(self.links.items()))).encode())

    def is_unedited_in(self, folder: Path) -> bool:
        paths = ((folder / name, text) for name, text in self.files.items())
        return all(not path.exists() or path.read_bytes() == text for path, text in paths)

    def write(self, folder: Path, write: Callable[[Path, bytes], object] = write_private) -> None:
        """Only what is missing."""
        for name in (*self.files, *self.links):
            if not os.path.lexists(path := folder / name):
                path.parent.mkdir(parents=True, exist_ok=True)
                if name in self.links:
                    path.symlink_to(posixpath.relpath(self.links[name], posixpath.dirname(name)))
                else:
                    write(path, self.files[name])


def mirror_of(survey: Survey, numbers: Mapping[str, str], marked: Callable[[str], str]) -> Mirror:
    """`numbers` has the subfolder for each searched folder, and `marked` puts marks into a name."""
    if not survey.found:
        return Mirror()
    for follows_links in (False, True):
        mirror = _MirrorLayout(survey, numbers, marked, follows_links).mirror
        if _is_found_again(survey, mirror, marked):
            return mirror
    raise Error("its headers cannot be copied so that each is found as it was")


class _MirrorLayout:
    def __init__(
        self,
        survey: Survey,
        numbers: Mapping[str, str],
        marked: Callable[[str], str],
        follows_links: bool,
    ) -> None:
        self._survey, self._numbers, self._marked = survey, numbers, marked
        self._follows_links = follows_links
        climbs = (sum(step.name.split("/").count("..") for step in one) for one in survey.found)
        self.mirror = Mirror(max(climbs))
        self._places: dict[Lookup, str] = {}
        self._entered: set[str] = {LINKS} if follows_links else set()
        for lookup, found in survey.found.items():
            if found:
                self._places[lookup] = self._place(lookup, found)
        self._fill()
        used = {place.partition("/")[0] for place in self._entered | set(self._places.values())}
        forced = ["0"] if any(lookup[0].kind & LookupKind.FORCED for lookup in self._places) else []
        order = dict.fromkeys([*map(numbers.__getitem__, survey.search.folders), *forced])
        self.mirror.searched = [number for number in order if number in used]

    def _place(self, lookup: Lookup, found: Found) -> str:
        mirror, here, name = self.mirror, self._survey.search.here, self._marked(found.name)
        real = here / found.folder
        if own := MARK.match(name):
            place, rest = mirror.folder(own[1]), name[own.end() :]
            real, name = Path(found.name.removesuffix(rest)), rest
        elif name.startswith("/"):
            named = ROOT + as_overlay_reads(name)
            if not self._follows_links:
                return named
            if named not in mirror.links:
                start = mirror.folder(f"{LINKS}/{ROOT}")
                mirror.links[named] = self._walk(start, Path("/"), name)
            return mirror.links[named]
        elif found.place == BESIDE and len(lookup) > 1:
            place = posixpath.dirname(self._places[lookup[:-1]])
        else:
            place = mirror.folder(self._numbers[found.folder])
            mirror.holds_source |= found.place == BESIDE and not lookup[0].kind & LookupKind.FORCED
        return self._walk(place, real, name)

    def _walk(self, place: str, real: Path, name: str) -> str:
        """Where a name leads from `place`, which stands for the folder `real`."""
        mirror, (*parts, last) = self.mirror, name.split("/")
        self._entered.add(place)
        for part in (part for part in parts if part not in ("", ".")):
            real /= part
            place = posixpath.dirname(place) if part == ".." else f"{place}/{part}"
            if self._follows_links and real.is_symlink():
                target = mirror.folder(f"{LINKS}/{len(mirror.links)}")
                place = mirror.links.setdefault(place, target)
            self._entered.add(place)
        return f"{place}/{last}"

    def _fill(self) -> None:
        survey, mirror = self._survey, self.mirror
        same = survey.same_files()
        for lookup, found in survey.read_files():
            place, first = self._places[lookup], self._places[same.get(lookup, lookup)]
            if place == first:
                mirror.files[place] = survey.texts[found.file]
            else:
                mirror.links[place] = first
        for place in self._places.values():
            if place not in mirror.links:
                mirror.files.setdefault(place, b"")  # only its being there is asked
        held = {
            str(parent) for name in (*mirror.files, *mirror.links) for parent in Path(name).parents
        }
        mirror.files |= {f"{folder}/{_KEEP}": b"" for folder in sorted(self._entered - held)}


def _is_found_again(survey: Survey, mirror: Mirror, marked: Callable[[str], str]) -> bool:
    """As `build` will seek them. Unless there is a folder of links, it drops `name/..`."""
    with scratch_folder() as scratch:
        try:
            mirror.write(scratch, Path.write_bytes)
        except (FileExistsError, NotADirectoryError):
            return False
        is_exact = (scratch / LINKS).is_dir()
        search = Search(
            scratch,
            mirror.folder("0") if mirror.holds_source else None,
            [mirror.folder(number) for number in mirror.searched],
            str(scratch / ROOT),
            lambda path: path if is_exact else Path(os.path.normpath(path)),
            forwarded_from(scratch / ROOT) if is_exact else {},
        )
        again: dict[Lookup, Found | None] = {}
        for lookup, found in survey.found.items():
            name, kind = marked(lookup[-1].name), lookup[-1].kind
            if own := MARK.match(name):
                path = mirror.folder(own[1]) + name[own.end() :]
                file = search.locate(scratch / path)
                again[lookup] = Found("", path, BESIDE, file) if file and file.is_file() else None
            else:
                step = LookupStep(
                    name, kind | (LookupKind.ANGLED if kind & LookupKind.FORCED else 0)
                )
                again[lookup] = search.find(step, again.get(lookup[:-1]))
            if bool(again[lookup]) != bool(found):
                return False
        files = {lookup: found.file for lookup, found in again.items() if found}
        if any(files[one].read_bytes() != survey.texts[at.file] for one, at in survey.read_files()):
            return False
        first: dict[object, Lookup] = {}
        same = survey.same_files().items()
        return all(first.setdefault(file_identity(files[one]), one) == own for one, own in same)
