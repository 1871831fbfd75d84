from typing import Any

import click

from clkiln.cli.compiling import CompilingCommand, compile_options, settings_from
from clkiln.cli.options import target_option


@click.command("studio", cls=CompilingCommand)
@click.argument("files", nargs=-1, metavar="[FILE]...")
@target_option
@click.option("--port", type=click.IntRange(0, 65535), help="0 takes any. [8754, if it is free]")
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@compile_options
def command(files: tuple[str, ...], port: int | None, no_browser: bool, **given: Any) -> None:
    """Open a local page that shows a kernel on every GPU as you type.

    The first FILE is compiled, and the others open as tabs; or name a clkiln.toml, and choose among
    its programs. Includes reach only the page's files, the first FILE's folder and the -I folders.
    """
    from clkiln.studio.launch import launch_from
    from clkiln.studio.server import serve

    def announce(address: str) -> None:
        click.echo(address)
        for folder in launch.folders:
            click.echo(f"Includes may read {click.format_filename(folder)}", err=True)
        click.echo("Studio is running. Ctrl-C stops it.", err=True)

    launch = launch_from(files, given["options"], given["targets"], settings_from(given))
    serve(launch, port, announce, browser=not no_browser)
