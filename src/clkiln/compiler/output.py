"""Writes what a compilation gave: the bundle, the emitted stages and the dependency file."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from clkiln.bundle.files import naming_write_errors, write_whole
from clkiln.bundle.writer import BundleWriter
from clkiln.compiler.catalogue import Catalogue
from clkiln.compiler.driver import stages_of
from clkiln.compiler.embedded import embedded_source
from clkiln.compiler.errors import BuildError
from clkiln.compiler.outcome import Compilation
from clkiln.compiler.plan import Planned
from clkiln.compiler.source import Reader
from clkiln.compiler.spool import Spooled


@dataclass(frozen=True)
class Packaging:
    embed_source: bool = False
    compress: bool = False
    key: bytes | None = field(default=None, repr=False)
    signing_key: bytes | None = field(default=None, repr=False)
    # Gives the text to embed in place of a program's own.
    rewrite_source: Callable[[Planned, bytes], bytes] = lambda planned, text: text


def write_bundle(
    compilation: Compilation, path: Path, packaging: Packaging, reader: Reader
) -> None:
    keys = {"key": packaging.key, "signing_key": packaging.signing_key}
    with BundleWriter(path, compress=packaging.compress, **keys) as writer:
        for compiled in compilation.programs:
            program = compiled.planned.program
            index = writer.add_program(program.name, compiled.kernels, program.variant)
            for result in compiled.results:
                writer.add_image(index, result.image, result.read())
            if packaging.embed_source:
                image, text, files = embedded_source(compiled.planned, reader)
                writer.add_image(index, image, packaging.rewrite_source(compiled.planned, text))
                compilation.files += map(reader.from_here, files)


def write_stages(
    compilation: Compilation, catalogue: Catalogue, stages: Sequence[str], folder: Path
) -> list[Path]:
    """Writes `PROGRAM.TARGET.STAGE` for each stage that a target has."""
    found: dict[Path, Spooled] = {}
    for name in stages:
        files = {
            folder / _file_name(compiled.planned.program.label, result.target.name, stage): data
            for compiled in compilation.programs
            for result in compiled.results
            for stage, data in result.outputs.items()
            if result.requested and stage in stages_of(catalogue, result.target, [name])
        }
        if not files:
            raise BuildError(f"none of the targets has the stage {name!r}")
        found |= files
    refuse_overwrite(found, compilation.files)
    with naming_write_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
    for path, data in found.items():
        write_whole(path, data.read())
    return list(found)


def _file_name(*parts: str) -> str:
    return re.sub(r"[/:]", "-", ".".join(parts))


def refuse_overwrite(outputs: Iterable[Path], inputs: Iterable[str]) -> None:
    read = {os.path.realpath(name) for name in inputs}
    for path in outputs:
        if os.path.realpath(path) in read:
            raise BuildError(f"{path} is an input of this build, and would be overwritten")


def write_depfile(path: Path, output: Path, files: Iterable[str]) -> None:
    """A rule for Make and Ninja. The empty rules let a header be deleted."""
    names = [_make_word(name) for name in dict.fromkeys(files)]
    rule = " \\\n  ".join([f"{_make_word(str(output))}:", *names])
    write_whole(path, os.fsencode("\n".join([rule, *(f"{name}:" for name in names), ""])))


def _make_word(name: str) -> str:
    return re.sub(r"([ #:])", r"\\\1", name).replace("$", "$$")
