"""Turns the files that a user names, sources and bundles alike, into subjects."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from clkiln import api
from clkiln.analysis.listing import Place
from clkiln.analysis.subject import Subject, subjects_in, subjects_of
from clkiln.backends.matching import matching_targets
from clkiln.bundle.layout import MAGIC
from clkiln.bundle.reader import Bundle
from clkiln.compiler.catalogue import split_names
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.pipeline import Settings


@dataclass
class Opened:
    subjects: list[Subject]
    diagnostics: list[Diagnostic]
    source_line: Callable[[Place], str] = lambda place: ""


def is_bundle(name: str) -> bool:
    path = Path(name)
    with contextlib.suppress(OSError):
        if path.suffix != ".clbin" and path.is_file():
            with path.open("rb") as file:
                return file.read(len(MAGIC)) == MAGIC
    return path.suffix == ".clbin"


def open_inputs(
    stack: contextlib.ExitStack, request: api.Request, settings: Settings, key: str | None = None
) -> Opened:
    bundles = [name for name in request.files if is_bundle(name)]
    sources = tuple(name for name in request.files if name not in bundles)
    opened = Opened([], [])
    if sources or not bundles:
        build = api.resolve(replace(request, files=sources), settings)
        compilation = stack.enter_context(api.compile_programs(build.programs, build.settings))
        source_line = _source_lines(compilation.files, build.settings)
        opened = Opened(
            subjects_of(compilation, build.settings), compilation.diagnostics, source_line
        )
    for name in bundles:
        bundle = stack.enter_context(Bundle.open(name, max_image_size=settings.limits.image_size))
        subjects, names = subjects_in(bundle, settings, key), split_names(request.targets)
        wanted = matching_targets((subject.target for subject in subjects), names, name)
        opened.subjects += [s for s in subjects if not names or s.target in wanted]
    return opened


def _source_lines(files: Sequence[str], settings: Settings) -> Callable[[Place], str]:
    """Shows only files that the build read, since `#line` can name any."""
    read = {Path(name).resolve() for name in files}

    @functools.cache
    def lines_of(file: str) -> list[bytes]:
        path = (settings.folder / file.replace("\0", "")).resolve()
        return settings.reader.read_text(str(path)).splitlines() if path in read else []

    def source_line(place: Place) -> str:
        line = b"".join(lines_of(place.file)[place.line - 1 : place.line]).strip()
        try:
            return line.decode()
        except UnicodeDecodeError:
            return line.decode("latin-1")

    return source_line
