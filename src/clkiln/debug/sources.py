"""Finds the user's files again. A bundle records no absolute path, and a driver no name at all."""

import codecs
import functools
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

_MOST_SEARCHED = 50_000
_LARGEST_SOURCE = 32 << 20
_SOURCE_SUFFIXES = (".cl", ".ocl", ".clh", ".clcpp")


class Finder:
    """Searches `roots` in order. A file under the current folder gets its relative path."""

    def __init__(self, roots: Sequence[Path]) -> None:
        self._roots = list(dict.fromkeys(roots))

    def by_path(self, recorded: Path) -> Path | None:
        # A build folder often lies inside the project, which the names start from.
        bases = [*self._roots, *(root.parent for root in self._roots)]
        found = next(filter(os.path.isfile, (base / recorded for base in bases)), None)
        return _shown(found or self._namesake(recorded))

    def starting(self, handed_over: bytes) -> Path | None:
        """The file that an application read this text from. PyOpenCL may have added a line."""
        text = _normalised(handed_over)
        fitting = (
            path
            for path, content in self._sources()
            if len(content) > len(text) // 2 and text.startswith(content)
        )
        return _shown(next(fitting, None))

    def with_line(self, number: int, text: str) -> Path | None:
        """The one file that has this line."""
        fitting = {
            path.resolve()
            for path, content in self._sources()
            if [line.strip() for line in content.split(b"\n")[number - 1 : number]]
            == [os.fsencode(text)]
        }
        return _shown(fitting.pop()) if len(fitting) == 1 else None

    def _namesake(self, recorded: Path) -> Path | None:
        """The one file whose path ends most like this one."""

        def likeness(path: Path) -> int:
            pairs = zip(reversed(path.parts), reversed(recorded.parts), strict=False)
            return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))

        for files in map(_files, self._roots):
            if namesakes := [path for path in files if path.name == recorded.name]:
                most = max(map(likeness, namesakes))
                best = [path for path in namesakes if likeness(path) == most]
                return best[0] if len(best) == 1 else None
        return None

    def _sources(self) -> Iterator[tuple[Path, bytes]]:
        for path in itertools.chain.from_iterable(map(_files, self._roots)):
            is_source = path.suffix in _SOURCE_SUFFIXES and os.access(path, os.R_OK)
            if is_source and path.is_file() and path.stat().st_size <= _LARGEST_SOURCE:
                yield path, _normalised(path.read_bytes())


@functools.cache
def _files(root: Path) -> list[Path]:
    """The files below a folder, shallow ones first, so that the limit drops the least likely."""
    folders = [root]
    found: list[Path] = []
    for folder in folders:
        if len(folders) + len(found) > _MOST_SEARCHED:
            break
        _, subfolders, files = next(os.walk(folder), ("", [], []))
        found += [folder / name for name in sorted(files)]
        inner = (folder / name for name in sorted(subfolders) if not name.startswith("."))
        folders += itertools.filterfalse(os.path.islink, inner)
    return found


def _shown(path: Path | None) -> Path | None:
    if path is None:
        return None
    whole = path.parent.resolve() / path.name
    return whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole


def _normalised(text: bytes) -> bytes:
    return text.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").rstrip(b"\0 \t\n")
