"""A job: one program for one target, complete in itself, so that it can run anywhere."""

import functools
import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from clkiln.bundle.model import Image
from clkiln.compiler.backend import Backend
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.limits import Limits
from clkiln.compiler.options import Options
from clkiln.compiler.target import Target

# A job runs no code outside these: `lint-imports` lets them import no other package of clkiln.
_JOB_PACKAGES = ("backends", "compiler", "toolchain", "bundle")


@dataclass(frozen=True)
class Link:
    """A file of functions to link into the program."""

    name: str
    stage: str
    data: bytes


@dataclass(frozen=True)
class Job:
    backend: Backend
    target: Target
    options: Options
    inputs: Mapping[str, bytes]  # by stage
    name: str  # the user's file, for messages
    wanted: tuple[str, ...] = ()  # stages to return beside the image and the kernel table
    links: tuple[Link, ...] = ()
    path_prefixes: tuple[str, ...] = ()  # OLD=NEW, for the paths that end up in an image
    epoch: str = "0"  # what __DATE__ and __TIME__ tell
    limits: Limits = field(default_factory=Limits)

    def fingerprint(self) -> dict[str, str]:
        """A digest of each thing that the result depends on, so that a miss can be explained."""
        source = [self.name, self.path_prefixes, self.epoch]
        source += [(stage, _digest(data)) for stage, data in sorted(self.inputs.items())]
        source += [(link.name, link.stage, _digest(link.data)) for link in self.links]
        parts = {
            "source": source,
            "options": (self.options, self.wanted, self.limits.image_size),
            "target": self.target,
            "tools": _tools_identity(self.backend),
        }
        return {name: _digest(repr(part).encode()) for name, part in parts.items()}


@dataclass(frozen=True)
class Result:
    image: Image
    outputs: Mapping[str, bytes]  # by stage
    diagnostics: tuple[Diagnostic, ...] = ()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def code_identity() -> str:
    """clkiln's own code is a tool too, and changes between releases in a checkout."""
    root = Path(__file__).parent.parent
    return _digest(" ".join(folder_digest(root / name) for name in _JOB_PACKAGES).encode())


@functools.cache
def _tools_identity(backend: Backend) -> str:
    return f"{backend.identity()} {code_identity()}"


@functools.cache
def folder_digest(folder: Path) -> str:
    """Of every file below a folder. Each build pays for this, and pathlib takes twice as long."""
    digest = hashlib.sha256()
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        for name in sorted(names):
            if not name.startswith("."):  # an editor's lock or swap file
                with open(f"{parent}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
                    digest.update(os.fsencode(name) + file.read())
    return digest.hexdigest()
