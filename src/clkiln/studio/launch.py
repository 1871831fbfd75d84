"""What the command line gave. The page can change none of it."""

import contextlib
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from clkiln.backends.registry import CATALOGUE
from clkiln.compiler.errors import BuildError, UsageError
from clkiln.compiler.job import SOURCE
from clkiln.compiler.option_table import TAKE_NEXT_WORD
from clkiln.compiler.options import parse_options
from clkiln.compiler.program import stage_of
from clkiln.compiler.settings import Settings
from clkiln.studio.targets import expand


@dataclass(frozen=True)
class StudioLaunch:
    settings: Settings
    folders: tuple[Path, ...] = ()  # searched for includes, and all of the disk that they reach
    # The rest only fills in the page.
    files: Mapping[str, Path] = field(default_factory=dict)  # by the name of the tab
    options: str = ""
    targets: tuple[str, ...] = ()

    def read_files(self) -> dict[str, bytes]:
        """Skips a file that can no longer be read: the page has its own copy."""
        found = {}
        for name, path in self.files.items():
            with contextlib.suppress(BuildError):
                found[name] = self.settings.reader.read(str(path))
        return found


def launch_from(
    files: Sequence[str], options: Sequence[str], targets: Sequence[str], settings: Settings
) -> StudioLaunch:
    if files and not is_opencl_c(files[0]):
        raise UsageError(f"{files[0]} is not OpenCL C; to inspect a .clbin, drop it on the page")
    for file in files:
        settings.reader.read(file)
    paths = [Path(os.path.abspath(file)) for file in files]  # noqa: PTH100 - links keep their names
    included = [Path(name) for name in parse_options(options, CATALOGUE.options).include_folders]
    if missing := [folder for folder in included if not folder.is_dir()]:
        raise UsageError(f"-I {missing[0]}: no such folder")
    tabs = {_tab_name(path, paths[0].parent): path for path in paths}
    if len(tabs) < len(set(paths)):
        raise UsageError("two of the files have the same name; give their folders with -I")
    folders = [folder.resolve() for folder in (*(path.parent for path in paths[:1]), *included)]
    return StudioLaunch(
        settings,
        tuple(dict.fromkeys(folders)),
        tabs,
        shlex.join(_without_folders(options)),
        tuple(expand(targets)),
    )


def is_opencl_c(name: str) -> bool:
    """Goes by the name alone. A project file is refused, since it could name any path."""
    return stage_of(name, CATALOGUE) == SOURCE and not name.endswith((".toml", ".clbin"))


def _tab_name(path: Path, base: Path) -> str:
    name = path.relative_to(base) if path.is_relative_to(base) else path.name
    return os.fsencode(name).decode(errors="replace")


def _without_folders(options: Sequence[str]) -> list[str]:
    kept, words = [], iter(options)
    for word in words:
        option = [word, next(words)] if word in TAKE_NEXT_WORD else [word]
        if not word.startswith("-I"):
            kept += option
    return kept
