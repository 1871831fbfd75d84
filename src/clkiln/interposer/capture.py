"""Takes what a driver's compiler sees of one source, while the application waits."""

import contextlib
import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from clkiln.backends.registry import CATALOGUE
from clkiln.bundle import records
from clkiln.bundle.errors import Error
from clkiln.bundle.protection import digest
from clkiln.compiler import extensions
from clkiln.compiler.errors import BuildError
from clkiln.compiler.limits import Limits
from clkiln.compiler.options import Options, parse_options
from clkiln.compiler.recorded import macros, upgrade, words
from clkiln.compiler.recorded.confinement import kept_within
from clkiln.compiler.recorded.lookups import LookupKind, Search
from clkiln.compiler.recorded.model import (
    MARK,
    content_digest,
    is_module,
    mark,
    may_have_marks,
    source_digest,
    with_included_folders,
)
from clkiln.compiler.recorded.survey import CompilerView, Survey
from clkiln.compiler.run.answers import likely_targets, profile_of
from clkiln.compiler.source.includes import Reader
from clkiln.compiler.target import Target
from clkiln.interposer.given import Given, lay_out, repeat_current_folder
from clkiln.interposer.mirror import Mirror, mirror_of
from clkiln.interposer.requests import Asked, SearchOrder
from clkiln.toolchain.forks import scratch_folder
from clkiln.toolchain.process import Supervisor

MacrosOf = Callable[[Iterable[str]], macros.Values]

PATH_IN_OPTION = re.compile(r"""(-D[^=]+=|-include)((?:\\?["'])*)(.*?)(?:\\?["'])*""", re.DOTALL)
_LONGEST_PATH = 4096


class CannotRecord(Error):
    """A project cannot express this build."""


@dataclass(frozen=True)
class Capture:
    """A source and all that it needs. Its folders are marks."""

    source: bytes
    words: tuple[str, ...]  # without -I: the mirror has the folders
    quoting: str
    mirror: Mirror
    tested: dict[str, bool]
    macros: macros.Values  # those that the device has told
    device_options: tuple[str, ...]
    identity: bytes  # the same wherever the application is installed
    seeks_files: bool
    seeks_next: bool


@dataclass(frozen=True)
class _Marked:
    source: bytes
    words: tuple[str, ...]
    folders: dict[int, str]  # by mark, as the application spells each


class Seen(NamedTuple):
    """The device, as the application sees it."""

    target: Target | None
    macros_of: MacrosOf
    is_upgraded: bool = False


def capture(asked: Asked, device: Seen) -> Capture:
    _refuse_what_no_project_holds(asked)
    if asked.is_il:
        identity = digest(records.strings(digest(asked.source), *map(os.fsencode, asked.words)))
        return Capture(asked.source, asked.words, "", Mirror(), {}, {}, (), identity, False, False)
    if asked.order & SearchOrder.AGAIN:
        # It is dear to imitate, and only #include_next can tell.
        plain = replace(asked, order=asked.order & ~(SearchOrder.AGAIN | SearchOrder.BESIDE))
        with contextlib.suppress(BuildError):
            if not (taken := _capture(plain, device)).seeks_next:
                return taken
    return _capture(asked, device)


def _capture(asked: Asked, device: Seen) -> Capture:
    included = [words.read(word, asked.quoting)[2:] for word in asked.words if word[:2] == "-I"]
    numbers = {".": "0"} | {folder: str(n) for n, folder in enumerate(included, 1) if folder != "."}
    searched = [
        *(["."] if asked.order & SearchOrder.FIRST else []),
        *included,
        *(["."] if asked.order & SearchOrder.LAST else []),
    ]
    literal: set[str] = set()  # folders that are part of the code, and so no marks
    while True:
        marked = _marked(asked, len(included) + 1, literal)
        with scratch_folder() as scratch:
            given = lay_out(asked, searched, scratch)
            if asked.order & SearchOrder.AGAIN:
                repeat_current_folder(given, asked.folder, scratch)
            taker = _Taker(asked, marked, scratch, device)
            survey, values = taker.survey(given, device.macros_of)
            leaked = {marked.folders[int(name)] for name in survey.leaks}
            if survey.failure and any(MARK.search(word) for word in marked.words):
                leaked = set(marked.folders.values())
            if leaked - literal:
                literal |= leaked
                continue
            mirror = mirror_of(survey, numbers | given.subfolders, taker.marked_name)
            return taker.result(survey, mirror, values)


def _refuse_what_no_project_holds(asked: Asked) -> None:
    read = [words.read(word, asked.quoting) for word in asked.words]
    if refused := words.sort_out(read, CATALOGUE.options)[1]:
        raise CannotRecord(f"clkiln cannot honour its option {refused[0]}")
    if asked.is_il != is_module(asked.source):
        raise CannotRecord("its IL is not SPIR-V" if asked.is_il else "its source is SPIR-V")
    if may_have_marks(asked.source) and MARK.search(os.fsdecode(asked.source)):
        raise CannotRecord("its source has control characters")
    for name in asked.given:
        if (
            posixpath.normpath(name).startswith(("../", "/"))
            or name.endswith(("/", "."))
            or not name
        ):
            raise CannotRecord(f"the name of its header {name!r} leads out of a folder")


def _marked(asked: Asked, first_number: int, literal: Collection[str]) -> _Marked:
    folders: dict[int, str] = {}
    in_source: dict[str, str] = {}

    def new_mark(folder: str) -> str:
        folders[first_number + len(folders)] = folder
        return mark(max(folders))

    def in_word(word: str) -> str:
        found = PATH_IN_OPTION.fullmatch(word)
        folder = _named_folder(asked.folder, found[3]) if found else ""
        if not found or not folder or folder in literal:
            return word
        return word[: found.start(3)] + new_mark(folder) + word[found.start(3) + len(folder) :]

    def in_include(folder: str) -> str:
        if folder not in in_source:
            in_source[folder] = new_mark(folder)
        return in_source[folder]

    marked = tuple(in_word(word) for word in asked.words if not word.startswith("-I"))
    return _Marked(with_included_folders(asked.source, in_include), marked, folders)


def _named_folder(here: Path, value: str) -> str:
    """How much of an option's value names a folder: all of it, a file's folder, or nothing."""
    if "/" not in value.strip("/") and not (value.startswith("/") and value.strip("/")):
        return ""
    if len(value) > _LONGEST_PATH or not os.path.exists(here / value):  # noqa: PTH110 - any name
        return ""
    return value.rstrip("/") if (here / value).is_dir() else value.rpartition("/")[0]


class _Taker:
    """Has clang read the source where the application's files are, with a link for each mark."""

    def __init__(self, asked: Asked, marked: _Marked, scratch: Path, device: Seen) -> None:
        self._folders: list[str] = []
        self._parsed: dict[object, Options] = {}
        self._asked, self._marked, self._scratch = asked, marked, scratch
        self._target = device.target or likely_targets(CATALOGUE)[0]
        self._is_upgraded = device.is_upgraded
        self._link = f"{scratch}/mark"
        for number, folder in marked.folders.items():
            Path(f"{self._link}{number}").symlink_to(asked.folder / folder)

    def marked_name(self, name: str) -> str:
        return re.sub(rf"{re.escape(self._link)}(\d+)", lambda found: mark(int(found[1])), name)

    def _linked(self, text: str) -> str:
        return MARK.sub(lambda found: self._link + found[1], text)

    def _options(self, first: Iterable[str], folders: Iterable[str], quoting: str) -> Options:
        own = [words.read(self._linked(word), quoting) for word in self._marked.words]
        kept = words.sort_out(own, CATALOGUE.options)[0]
        every = (*first, *(f"-I{folder}" for folder in folders), *kept)
        if every not in self._parsed:
            self._parsed[every] = parse_options(every, CATALOGUE.options)
        return self._parsed[every]

    def _added(self, target: Target) -> list[str]:
        return upgrade.words_for(target.profile) if self._is_upgraded else []

    def survey(self, given: Given, macros_of: MacrosOf) -> tuple[Survey, macros.Values]:
        self._folders = folders = given.searched
        asked, scratch, source = self._asked, self._scratch, self._marked.source
        if self._marked.folders:
            source = os.fsencode(self._linked(os.fsdecode(source)))
        (scratch / "source").mkdir()
        (path := scratch / "source/program.cl").write_bytes(source)
        file, flags = str(path), [f"-fmacro-prefix-map={scratch}=/", *given.flags]
        if asked.order & SearchOrder.BESIDE:
            file = f"./{scratch.name}.cl"
            flags += ["-remap-file", f"{file};{path}"]
        search = Search(asked.folder, "." if asked.order & SearchOrder.BESIDE else None, folders)
        reader = Reader(Limits(), Supervisor(), asked.folder)
        if asked.within:
            reader, search = kept_within(asked.within, scratch, reader, search)

        def others() -> Iterator[CompilerView]:
            for target in (self._target, *likely_targets(CATALOGUE)):
                own = self._options(self._added(target), folders, target.profile.quoting)
                yield CompilerView(profile_of(target, own, CATALOGUE), own, {})

        options = self._options((), folders, asked.quoting)
        fresh = partial(
            Survey, reader, file, source, search, flags, given.replaced, bool(asked.within)
        )
        survey, values = fresh(), None
        # The macros choose the headers, and those may test more macros.
        while values != (values := self._values(survey, options, macros_of, values or {})):
            (header := scratch / "macros.h").write_text(macros.as_source(values))
            first = [*self._device_options(values), *([f"-include{header}"] if values else [])]
            survey = fresh()
            if any(MARK.search(word) for word in self._marked.words):
                survey.watched = re.compile(re.escape(os.fsencode(self._link)) + rb"(\d+)")
            as_read = self._options([*self._added(self._target), *first], folders, asked.quoting)
            own = CompilerView(profile_of(self._target, as_read, CATALOGUE), as_read, values)
            survey.read([own], list)
        survey.read([own], others)
        return survey, self._values(survey, options, macros_of, values)

    @staticmethod
    def _values(
        survey: Survey, options: Options, macros_of: MacrosOf, known: macros.Values
    ) -> macros.Values:
        told = macros_of(survey.tested(options).names).items()
        new = {name: value for name, value in told if value or macros.is_reserved(name)}
        return dict(sorted({**known, **new}.items()))

    def _device_options(self, values: macros.Values) -> tuple[str, ...]:
        """A macro that announces an extension or a feature comes with it, or goes with it."""
        profile = self._target.profile
        added = [
            n for n in extensions.offered(profile) if values.get(n) and n not in profile.extensions
        ]
        changes = [f"+{name}" for name in added]
        if values.get(generic := "__opencl_c_generic_address_space", "") is None:
            changes += [f"-{generic}", "-__opencl_c_pipes", "-__opencl_c_device_enqueue"]
        return (f"-cl-ext={','.join(changes)}",) if changes else ()

    def result(self, survey: Survey, mirror: Mirror, values: macros.Values) -> Capture:
        marked, same = self._marked, survey.same_files()

        def spelled(lookup: tuple[tuple[str, int], ...]) -> str:
            return repr(
                [(MARK.sub("", self.marked_name(name)), int(kind)) for name, kind in lookup]
            )

        seen = [
            spelled(lookup) + spelled(same.get(lookup, ())) + repr(bool(found))
            for lookup, found in survey.found.items()
        ]
        seen += [
            spelled(one) + content_digest(survey.texts[at.file]).hex()
            for one, at in survey.read_files()
        ]
        parts = (*(MARK.sub("\x01", word) for word in marked.words), *sorted(seen), repr(values))
        quoting = self._asked.quoting if any(map(words.has_quotes, marked.words)) else ""
        identity = digest(records.strings(source_digest(marked.source).digest, quoting, *parts))
        return Capture(
            marked.source,
            marked.words,
            quoting,
            mirror,
            survey.tested(self._options((), self._folders, self._asked.quoting)).names,
            values,
            self._device_options(values),
            identity,
            bool(survey.found),
            any(lookup[-1].kind & LookupKind.NEXT for lookup in survey.found),
        )


def with_device_options(unit: Capture, more: Iterable[str]) -> Capture:
    return replace(unit, device_options=(*more, *unit.device_options))
