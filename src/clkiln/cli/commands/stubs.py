from pathlib import Path

import click

from clkiln.text import counted


@click.command("stubs")
@click.argument("bundle", type=click.Path(path_type=Path))
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path),
    metavar="FILE-OR-DIR...",
)  # fmt: skip
@click.option(
    "-o", "--output", "folder", required=True, type=click.Path(path_type=Path), metavar="DIR",
    help="Gets the stubs, under the files' own names.",
)  # fmt: skip
def command(bundle: Path, files: tuple[Path, ...], folder: Path) -> int:
    """Write one-line stubs, to ship in place of a recorded application's kernel files."""
    from clkiln.interposer.stubs import write_stubs

    stubs, unknown = write_stubs(bundle, files, folder)
    click.echo(f"{folder}: {counted(len(stubs), 'stub')}")
    if unknown:
        which = counted(len(unknown), "file")
        click.echo(
            f"The bundle lacks {which} of those, such as {unknown[0]}; building one will fail"
        )
    return int(len(stubs) == len(unknown))
