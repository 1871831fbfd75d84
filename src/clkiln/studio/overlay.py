"""A view of the disk in which the page's files take the place of the disk's.

Each folder on the way to one of them is made anew, with links to all else that it holds. So a
header that the page has not opened still includes the page's copy of its neighbour.
"""

import contextlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from clkiln.compiler.errors import BuildError
from clkiln.studio.launch import StudioLaunch


def lay_out(
    root: Path, launch: StudioLaunch, files: Mapping[str, bytes], folders: Iterable[Path]
) -> Path:
    """Makes the view below `root`, and returns the base's place in it."""

    def viewed(path: Path) -> Path:
        return root / path.relative_to("/")

    made = {launch.base, *folders}
    for folder in made:
        viewed(folder).mkdir(parents=True, exist_ok=True)
    for name, data in files.items():  # before any link exists that a write could follow
        path = launch.path_of(name)
        try:
            viewed(path).parent.mkdir(parents=True, exist_ok=True)
            viewed(path).write_bytes(data)
        except OSError as error:
            raise BuildError(f"cannot make the file {name!r}: {error.strerror}") from None
        made.add(path.parent)
    for folder in filter(launch.reaches, made.union(*(one.parents for one in made))):
        with contextlib.suppress(OSError):  # the folder may be the page's alone
            for entry in folder.iterdir():
                with contextlib.suppress(FileExistsError):
                    viewed(entry).symlink_to(entry)
    return viewed(launch.base)
