"""The page's files, written to a folder of their own, and the build that they stand for."""

import contextlib
import re
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from clkiln import api
from clkiln.analysis.subject import known_targets
from clkiln.backends.registry import CATALOGUE
from clkiln.compiler.errors import BuildError, UsageError
from clkiln.compiler.program import split_name
from clkiln.compiler.settings import Settings
from clkiln.studio.launch import StudioLaunch, is_opencl_c

MAX_FILES = 1000

# No part is empty, `.` or `..`, and the name cannot be taken for an option.
_PART = r"(?!\.\.?(/|$))[^/\x00-\x1f]+"
_FILE_NAME = re.compile(rf"(?![-@]){_PART}(/{_PART})*")


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class StudioProject(Strict):
    files: dict[str, str] = Field(max_length=MAX_FILES)  # text by name
    main: str
    options: str = ""
    targets: list[str] = Field(min_length=1, max_length=1000)

    def handwritten(self) -> dict[str, str]:
        """By target, the file named `PROGRAM.TARGET.STAGE` that stands in for the source."""
        program = split_name(self.main, CATALOGUE)[0]
        named = {file: split_name(file, CATALOGUE) for file in self.files if file != self.main}
        return {
            target: file for file, (name, target) in named.items() if target and name == program
        }


@dataclass(frozen=True)
class Workspace:
    project: StudioProject
    settings: Settings
    options: tuple[str, ...]

    def request(self, targets: Sequence[str]) -> api.Request:
        handwritten = self.project.handwritten()
        stand_ins = [handwritten[target] for target in targets if target in handwritten]
        files = (self.project.main, *stand_ins)
        return api.Request(files, targets=tuple(targets), options=self.options)


@contextlib.contextmanager
def open_workspace(project: StudioProject, launch: StudioLaunch) -> Iterator[Workspace]:
    _check(project)
    options = (*_words(project.options), *(f"-I{folder}" for folder in launch.folders))
    with tempfile.TemporaryDirectory(prefix="clkiln-studio-") as name:
        folder = Path(name).resolve()
        for file, text in project.files.items():
            _write(folder, file, text.encode(errors="replace"))
        allowed = (folder, *launch.folders)
        settings = replace(launch.settings, folder=folder, allowed_folders=allowed)
        yield Workspace(project, settings, options)


def _check(project: StudioProject) -> None:
    for name in project.files:
        if not _FILE_NAME.fullmatch(name):
            raise UsageError(f"{name!r} cannot be a file's name; use one such as inc/common.h")
    if project.main not in project.files or not is_opencl_c(project.main):
        raise UsageError(f"{project.main} is not one of the page's OpenCL C files")
    if unknown := [name for name in project.targets if name not in known_targets()]:
        raise UsageError(f"unknown target {unknown[0]!r}")


def _words(options: str) -> list[str]:
    if "\0" in options:
        raise UsageError("the build options hold a null character")
    try:
        return shlex.split(options.encode(errors="replace").decode())
    except ValueError as error:
        raise UsageError(f"cannot read the build options: {str(error).lower()}") from None


def _write(folder: Path, name: str, data: bytes) -> None:
    try:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    except OSError as error:
        raise BuildError(f"cannot make the file {name!r}: {error.strerror}") from None
