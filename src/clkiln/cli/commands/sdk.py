from pathlib import Path

import click


@click.command("sdk")
@click.option("--include-dir", is_flag=True, help="Print the folder that holds clkiln.h.")
@click.option("--cmake-dir", is_flag=True, help="Print the folder of the CMake package.")
@click.option(
    "--python-loader",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Write the Python loader as the package DIR, to ship with an application.",
)
def command(include_dir: bool, cmake_dir: bool, python_loader: Path | None) -> None:
    """Find the C header and the CMake package, or write the Python loader."""
    from clkiln.sdk import CMAKE_DIR, INCLUDE_DIR

    if include_dir:
        click.echo(INCLUDE_DIR)
    if cmake_dir:
        click.echo(CMAKE_DIR)
    if python_loader:
        from clkiln.sdk.vendor import write_python_loader

        write_python_loader(python_loader)
    if not (include_dir or cmake_dir or python_loader):
        click.echo(f"C header:      {INCLUDE_DIR / 'clkiln.h'}\nCMake package: {CMAKE_DIR}")
