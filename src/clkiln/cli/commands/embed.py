from pathlib import Path

import click

_FILE = click.Path(path_type=Path)


@click.command("embed")
@click.argument("bundle", type=_FILE)
@click.option("-o", "--output", type=_FILE, help="The C file.  [default: BUNDLE.c]")
@click.option("--name", help="Of the array.  [default: app_clbin for app.clbin]")
@click.option("--header", type=_FILE, help="Also write a header that declares the two.")
def command(bundle: Path, output: Path | None, name: str | None, header: Path | None) -> None:
    """Write a bundle as a C file that defines NAME and NAME_size."""
    from clkiln.sdk.embed import default_name, embed

    embed(bundle, output or Path(f"{bundle}.c"), name or default_name(bundle), header)
