"""Joins the compiler and the back ends. `build` is public; the rest serves clkiln's own tools."""

import contextlib
import os
import shlex
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from pathlib import Path

from clkiln.backends.registry import CATALOGUE
from clkiln.bundle.files import naming_write_errors, replacing
from clkiln.bundle.keys import read_key, read_signing_key
from clkiln.compiler import driver, output
from clkiln.compiler.catalogue import split_names
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.driver import Settings
from clkiln.compiler.errors import UsageError
from clkiln.compiler.options import parse_options
from clkiln.compiler.outcome import Compilation
from clkiln.compiler.output import Packaging
from clkiln.compiler.program import Program, programs_of_files
from clkiln.compiler.project import PROJECT_FILE, read_project

__all__ = ["build"]

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Request:
    """A build as the user asks for it. A project file fills in what is left unset."""

    files: tuple[str, ...] = ()
    output: str | None = None
    targets: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    join: bool = False
    strip: bool = False
    no_il: bool = False
    embed_source: bool = False
    obfuscate: bool = False
    map: str | None = None
    keep_names: tuple[str, ...] = ()
    compress: bool = False
    encrypt: str | None = field(default=None, repr=False)
    sign: str | None = field(default=None, repr=False)
    emit_dir: str | None = None
    depfile: str | None = None  # empty for one beside the output


@dataclass(frozen=True)
class Resolved:
    request: Request
    programs: list[Program]
    settings: Settings
    output: Path
    project_file: Path | None = None


@dataclass(frozen=True)
class Report:
    output: Path
    compilation: Compilation  # closed: its stages can no longer be read
    emitted: list[Path]


def build(
    files: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    *,
    targets: str | Sequence[str] = (),
    options: str | Sequence[str] = (),
    join: bool = False,
    link: Sequence[PathLike] = (),
    strip: bool = False,
    no_il: bool = False,
    embed_source: bool = False,
    obfuscate: bool = False,
    map: PathLike | None = None,
    keep_names: str | Sequence[str] = (),
    compress: bool = False,
    encrypt: PathLike | None = None,
    sign: PathLike | None = None,
    jobs: int | None = None,
    cache: bool = True,
    executor: Executor | None = None,
) -> Path:
    """Compile OpenCL files, or one project file, into a bundle, and return its path.

    The arguments are the options of `clkiln build`. Warnings go to the `clkiln` logger. Raises
    `BuildError`, and then leaves any previous output as it was.
    """
    import logging

    names = [files] if isinstance(files, str | os.PathLike) else list(files)
    if not names:
        raise UsageError("no file to build")
    request = Request(
        files=tuple(os.fspath(name) for name in names),
        output=_optional_path(output),
        targets=(targets,) if isinstance(targets, str) else tuple(targets),
        options=tuple(shlex.split(options) if isinstance(options, str) else options),
        links=tuple(os.fspath(name) for name in link),
        join=join,
        strip=strip,
        no_il=no_il,
        embed_source=embed_source,
        obfuscate=obfuscate,
        map=_optional_path(map),
        keep_names=(keep_names,) if isinstance(keep_names, str) else tuple(keep_names),
        compress=compress,
        encrypt=_optional_path(encrypt),
        sign=_optional_path(sign),
    )
    report = run_build(resolve(request, Settings(jobs=jobs, cache=cache, executor=executor)))
    for diagnostic in report.compilation.diagnostics:
        logging.getLogger("clkiln").warning("%s", diagnostic)
    return report.output


def _optional_path(path: PathLike | None) -> str | None:
    return None if path is None else os.fspath(path)


def resolve(request: Request, settings: Settings) -> Resolved:
    project_file = _project_file(request)
    if project_file:
        project = read_project(project_file, CATALOGUE)
        request = _with_defaults(request, project.settings, project_file.parent)
        settings = replace(settings, folder=project.folder)
        programs = [
            replace(p, options=p.options + request.options, links=p.links + request.links)
            for p in project.programs
        ]
        default_name = project_file.parent / f"{project.folder.name}.clbin"
    else:
        # Joined files take the name of the first, as one file does.
        template = Program("", (), request.options, links=request.links)
        programs = programs_of_files(request.files, template, CATALOGUE, join=request.join)
        default_name = Path(f"{programs[0].name if len(programs) == 1 else 'kernels'}.clbin")
    targets = tuple(split_names(request.targets))
    _check_protection(request, programs)
    strip = ("--strip",) * (request.strip or request.obfuscate)
    added = _with_environment(strip)
    programs = [
        replace(p, targets=targets or p.targets, options=p.options + added) for p in programs
    ]
    settings = replace(settings, with_il=not request.no_il)
    return Resolved(request, programs, settings, Path(request.output or default_name), project_file)


def _with_environment(options: tuple[str, ...]) -> tuple[str, ...]:
    try:
        words = (*shlex.split(os.environ.get("CLKILN_BUILD_OPTIONS", "")), *options)
        parse_options(words, CATALOGUE.options)
    except (ValueError, UsageError) as error:
        cause = error.diagnostics[0].message if isinstance(error, UsageError) else error
        raise UsageError(f"in CLKILN_BUILD_OPTIONS: {cause}") from None
    return words


def _project_file(request: Request) -> Path | None:
    if not request.files:
        if not Path(PROJECT_FILE).exists():
            raise UsageError(f"name the files to build, or write a {PROJECT_FILE}")
        return Path(PROJECT_FILE)
    if not any(name.lower().endswith(".toml") for name in request.files):
        return None
    if len(request.files) > 1 or request.join:
        raise UsageError("a project file is built alone; list other files inside it")
    return Path(request.files[0])


def _with_defaults(request: Request, defaults: dict[str, object], folder: Path) -> Request:
    for name, value in defaults.items():
        is_path = isinstance(value, str) and not value.startswith("env:")
        chosen = getattr(request, name) or (str(folder / str(value)) if is_path else value)
        request = replace(request, **{name: chosen})  # type: ignore[arg-type]
    return request


def compile_programs(
    programs: Sequence[Program], settings: Settings
) -> contextlib.AbstractContextManager[Compilation]:
    """Compiles without writing a bundle. The results can be read inside the block."""
    return driver.compile_programs(CATALOGUE, programs, settings)


def run_build(build: Resolved) -> Report:
    request = build.request
    packaging = _packaging(build)
    settings = replace(build.settings, spool_folder=build.output.parent)
    with compile_programs(build.programs, settings) as compilation:
        compilation.files += [str(build.project_file)] if build.project_file else []
        output.refuse_overwrite([build.output], compilation.files)
        emit_dir = Path(request.emit_dir or build.output.parent)
        emitted = []
        if settings.emit:
            emitted = output.write_stages(compilation, CATALOGUE, settings.emit, emit_dir)
        compilation.diagnostics += _left_unstripped(request)
        if request.obfuscate:
            emitted.append(_write_obfuscated(build, compilation, packaging))
        else:
            output.write_bundle(compilation, build.output, packaging, settings.reader)
    if request.depfile is not None:
        depfile = Path(request.depfile or build.output.with_suffix(".d"))
        output.refuse_overwrite([depfile], [*compilation.files, str(build.output)])
        output.write_depfile(depfile, build.output, compilation.files)
    return Report(build.output, compilation, emitted)


def _write_obfuscated(build: Resolved, compilation: Compilation, packaging: Packaging) -> Path:
    """Writes the bundle and its map, and returns the map's path."""
    from clkiln.obfuscation.obfuscator import Obfuscator

    path = Path(build.request.map or build.output.with_suffix(".map.json"))
    output.refuse_overwrite([path], [*compilation.files, str(build.output)])
    reader = build.settings.reader
    obfuscator = Obfuscator(reader, set(split_names(build.request.keep_names)))
    with replacing(path) as file:  # opened first: a bundle without its map is of little use
        packaging = replace(packaging, rewrite_source=obfuscator)
        output.write_bundle(compilation, build.output, packaging, reader)
        with naming_write_errors(path):
            file.write(obfuscator.names.encode())
    return path


def _check_protection(request: Request, programs: Sequence[Program]) -> None:
    if request.embed_source and request.no_il:
        raise UsageError("--no-il ships machine code alone, so it cannot go with --embed-source")
    if request.obfuscate and not request.embed_source:
        raise UsageError("--obfuscate is for --embed-source; --strip protects compiled images")
    if (request.map or request.keep_names) and not request.obfuscate:
        raise UsageError("--map and --keep-name go with --obfuscate")
    if request.obfuscate and any("-g" in program.options for program in programs):
        raise UsageError("-g ships the names that --obfuscate hides; drop one of them")


def _left_unstripped(request: Request) -> list[Diagnostic]:
    if not request.strip or not request.embed_source or request.obfuscate or request.encrypt:
        return []
    message = "--strip leaves embedded source as it is; add --obfuscate or --encrypt"
    return [Diagnostic("warning", message)]


def _packaging(build: Resolved) -> Packaging:
    request = build.request
    return Packaging(
        request.embed_source,
        request.compress,
        read_key(request.encrypt) if request.encrypt else None,
        read_signing_key(request.sign) if request.sign else None,
    )
