"""Has a recorded source read where only its recorded files exist."""

import json
import os
import posixpath
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from clkiln.compiler.options import Options
from clkiln.compiler.recorded.lookups import Search
from clkiln.compiler.recorded.model import LINKS, ROOT, Recorded, RecordedUnit
from clkiln.compiler.source.includes import Reader


def for_inliner(
    reader: Reader, recorded: Recorded | None, files: Sequence[str], options: Options
) -> Reader:
    """For source that goes to a driver. clkiln inlines that itself, and knows no overlay."""
    unit = recorded and recorded.device and len(files) == 1 and recorded.unit_of(files[0])
    return confined(reader, unit, options, forwards=True) if unit else reader


def confined(
    reader: Reader, unit: RecordedUnit, options: Options, *, forwards: bool = False
) -> Reader:
    """The files and folders that the user has added to `options` are there too."""
    here = reader.folder.resolve()
    named = (unit.source, unit.headers, *options.include_folders, *options.forced_includes)
    visible = [Path(os.path.normpath(here / name)) for name in named if name not in ("", ".")]
    if (outer := reader.allowed_folders) is not None:
        visible = [path for path in visible if any(map(path.resolve().is_relative_to, outer))]
    allowed, root = (*visible, *(path.resolve() for path in visible)), here / unit.headers / ROOT
    has_links = (here / unit.headers / LINKS).is_dir()
    if unit.headers and (has_links or forwards):
        # An overlay drops `link/..` from a path, so these files are left to the file system.
        within = None if has_links and outer is None else allowed
        return replace(
            reader, allowed_folders=within, forwarded=tuple(forwarded_from(root).items())
        )
    tops = sorted(root.iterdir()) if unit.headers and root.is_dir() else []
    roots = [_remap(Path("/", top.name), top) for top in tops]
    return replace(reader, allowed_folders=allowed, remaps=json.dumps(roots, ensure_ascii=False))


def forwarded_from(root: Path) -> dict[str, str]:
    """Where each absolute name leads. Its own headers lie beside that, and not beside a link."""
    return {
        f"/{path.relative_to(root)}": os.path.normpath(
            path.parent / path.readlink() if path.is_symlink() else path
        )
        for path in sorted(root.rglob("*"))
        if path.is_file()
    }


def search_in(reader: Reader, unit: RecordedUnit, options: Options) -> Search:
    """Finds what clang finds with that reader."""
    here, allowed = reader.folder.resolve(), reader.allowed_folders

    def locate(path: Path) -> Path | None:
        if allowed is None:
            return path
        path = Path(os.path.normpath(path))
        return path if any(map(path.is_relative_to, allowed)) else None

    root = str(here / unit.headers / ROOT) if reader.remaps else ""
    beside = posixpath.dirname(unit.source) or "."
    return Search(here, beside, options.include_folders, root, locate, dict(reader.forwarded))


def kept_within(
    folder: Path, scratch: Path, reader: Reader, search: Search
) -> tuple[Reader, Search]:
    """For a stranger's source. A survey fails where clang opens what the search does not find."""
    absolute = [file for file in (folder / ROOT).rglob("*") if file.is_file()]
    remaps = [_remap("/" / file.relative_to(folder / ROOT), file) for file in absolute]

    def locate(path: Path) -> Path | None:
        if any(map(Path(os.path.realpath(path)).is_relative_to, (folder, scratch))):
            return path
        return folder / ROOT / os.path.normpath(path).lstrip("/")

    overlay = json.dumps(remaps, ensure_ascii=False) if remaps else ""
    return replace(reader, remaps=overlay), replace(search, locate=locate)


def _remap(name: Path, content: Path) -> dict[str, object]:
    kind = "file" if content.is_file() else "directory-remap"
    return {
        "type": kind,
        "name": str(name),
        "external-contents": str(content),
        "use-external-name": True,
    }
