"""Remembers what folding read, so that a rebuild can skip it when no file has changed."""

import hashlib
import os
import re
import threading
from collections.abc import Sequence

from clkiln.compiler.job import core_identity
from clkiln.compiler.options import Options
from clkiln.compiler.source import Folded, Reader
from clkiln.compiler.store import Store, key_of
from clkiln.compiler.target import Profile
from clkiln.toolchain.components import COMPONENTS

_ABSENT = ""
_PROBES_FILES = re.compile(rb"__has_(include|embed)")


class RememberingReader:
    def __init__(self, reader: Reader, store: Store, started_ns: int) -> None:
        self._reader = reader
        self._store = store
        self._started_ns = started_ns
        self._digests: dict[str, str] = {}
        self._lock = threading.Lock()

    def fold(self, files: Sequence[str], profile: Profile, options: Options) -> Folded:
        tools = core_identity(), COMPONENTS[f"llvm{profile.llvm}"].identity
        key = key_of("manifest", self._reader, tuple(files), profile, options, tools)
        if remembered := self._recall(key):
            return remembered
        folded = self._reader.fold(files, profile, options)
        # `__has_include` depends on files that were never read. A lone file costs nothing to fold.
        if len(folded.files) > 1 and not _PROBES_FILES.search(folded.text):
            self._remember(key, folded, options)
        return folded

    def _recall(self, key: str) -> Folded | None:
        entry = self._store.get(key)
        if entry is None:
            return None
        manifest = entry[0]
        if any(self._digest(name) != digest for name, digest in manifest["digests"].items()):
            return None
        text = self._store.get(manifest["text"])
        return text and Folded(text[1]["text"], tuple(manifest["files"]), tuple(manifest["asks"]))

    def _remember(self, key: str, folded: Folded, options: Options) -> None:
        watched = {*folded.files, *_rivals(folded.files, options.include_folders)}
        digests = {name: self._digest(name) for name in sorted(watched)}
        # A file saved during this build may differ from what clang read.
        if any(self._changed_lately(name) for name, digest in digests.items() if digest):
            return
        text_key = hashlib.sha256(folded.text).hexdigest()
        if not self._store.has(text_key):
            self._store.put(text_key, None, {"text": folded.text})
        manifest = {"digests": digests, "text": text_key, "files": folded.files}
        self._store.put(key, {**manifest, "asks": folded.requested})

    def _changed_lately(self, name: str) -> bool:
        try:
            return (self._reader.folder / name).stat().st_ctime_ns >= self._started_ns
        except OSError:
            return True

    def _digest(self, name: str) -> str:
        with self._lock:
            if name not in self._digests:
                path = self._reader.folder / name
                readable = path.is_file() and os.access(path, os.R_OK)
                digest = hashlib.sha256(path.read_bytes()).hexdigest() if readable else _ABSENT
                self._digests[name] = digest
            return self._digests[name]


def _rivals(files: Sequence[str], include_folders: Sequence[str]) -> set[str]:
    """Every place where a new file would be included instead of one that was read.

    Clang reports a header as its search folder joined to its spelling, so the spellings are the
    remainders after each folder that was searched.
    """
    folders = {".", *include_folders, *(os.path.dirname(name) or "." for name in files)}  # noqa: PTH120
    prefixes = {_as_reported(f"{folder.rstrip('/')}/") for folder in folders}
    spellings = {
        name.removeprefix(prefix)
        for name in map(_as_reported, files)
        for prefix in prefixes
        if name.startswith(prefix) and not name.removeprefix(prefix).startswith("/")
    }
    return {prefix + spelling for prefix in prefixes for spelling in spellings}


def _as_reported(path: str) -> str:
    return re.sub(r"^(\./+)+", "", path)
