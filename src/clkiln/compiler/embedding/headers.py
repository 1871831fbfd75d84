"""Looks up and scans headers as clang would, for text that clang does not read."""

import os
import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from clkiln.compiler.late_lines import LateLine
from clkiln.compiler.source.directives import ScannedFile, scan
from clkiln.compiler.source.includes import Reader, as_overlay_reads
from clkiln.compiler.source.lexer import HEADER_NAME
from clkiln.compiler.source.search import IncludeFolders, file_identity

_PROBE = re.compile(rb"\b__has_include(_next)?\s*\(\s*(%s)\s*\)" % HEADER_NAME)


@dataclass(frozen=True)
class Header:
    name: str
    position: int = -1  # of its include folder, from which `#include_next` goes on

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.name) or "."


class Headers:
    def __init__(
        self,
        reader: Reader,
        folders: Sequence[str],
        program: str,
        late_lines: Sequence[LateLine] = (),
    ) -> None:
        self._reader, self._late_lines = reader, late_lines
        self._forwarded = dict(reader.forwarded)
        self._folders = IncludeFolders(reader.folder, folders)
        self._scanned: dict[object, ScannedFile] = {}
        self.check_time = reader.timer(program)
        self.used: dict[str, None] = {}  # every file that was read or probed

    def find(self, includer: Header, spelled: bytes, *, following: bool = False) -> Header | None:
        """`spelled` has its quotes or brackets. `following` is for `#include_next`."""
        self.check_time()
        name, after = os.fsdecode(spelled[1:-1]), includer.position if following else -1
        name = self._forwarded.get(as_overlay_reads(name), name)
        found = [Header(path, at) for at, path in self._folders.candidates(name) if at > after]
        if name.startswith("/") or (spelled.startswith(b'"') and after < 0):
            found.insert(0, Header(posixpath.join(includer.folder, name)))
        header = next((each for each in found if self._reader.may_include(each.name)), None)
        if header:
            self.used[header.name] = None
        return header

    def forced(self, name: str) -> Header:
        """The file of an `-include`."""
        return self.find(Header(""), b'"%s"' % os.fsencode(name)) or Header(name)

    def identity(self, header: Header) -> object:
        return file_identity(self._reader.folder / header.name)

    def scanned(self, header: Header) -> ScannedFile:
        self.used[header.name] = None
        if (identity := self.identity(header)) not in self._scanned:
            text = self._reader.read_text(header.name, self._late_lines)
            self._scanned[identity] = scan(text, self.check_time)
        return self._scanned[identity]

    def answer_probes(self, text: bytes, askers: Collection[Header], *, angled: bool) -> bytes:
        """Replaces each `__has_include` of a plain name that has one answer in all `askers`.

        Without `angled`, a missing `<name>` is left to the driver, which may have such a header.
        """

        def answer(probe: re.Match[bytes]) -> bytes:
            found = {bool(self.find(each, probe[2], following=bool(probe[1]))) for each in askers}
            if len(found) != 1 or (found == {False} and probe[2][:1] == b"<" and not angled):
                return probe[0]
            return b"(%d)" % found.pop()

        return _PROBE.sub(answer, text)
