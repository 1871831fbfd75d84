import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from clkiln.cli.compiling import compile_options
from clkiln.cli.launching import (
    ARGUMENT_HELP,
    POSITION,
    KernelOrApplication,
    launch_from,
    launch_options,
)
from clkiln.cli.main import run

_HELP = f"""Debug a kernel in gdb, on the embedded CPU runtime.

\b
  clkiln debug k.cl KERNEL --global 16 --arg 'int[16]'    stops on its first line
  clkiln debug --ex 'break KERNEL' --ex run -- ./app      a whole application

In gdb, `work-item` shows the current ids, and `work-item 5,0,0` stops only for that one.

{ARGUMENT_HELP}"""


@click.command("debug", cls=KernelOrApplication, help=_HELP)
@click.option("--work-item", type=POSITION, help="Stop only for this global id.")
@click.option("--ex", "-ex", "commands", multiple=True, metavar="COMMAND", help="For gdb to run.")
@click.option("--batch", is_flag=True, help="End gdb after those commands.")
@click.option(
    "--source",
    "sources",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Where a bundle was built, or its kernels' files are.",
)
@click.argument("path", required=False)
@click.argument("kernel", required=False)
@launch_options
@compile_options
def command(**given: Any) -> int:
    from clkiln.debug import application
    from clkiln.debug.session import run_gdb

    arguments = ["-batch"] if given["batch"] else []
    arguments += [word for command in given["commands"] for word in ("-ex", command)]
    if words := given["application"]:
        arguments += ["--args", *application.command(words)]
        sources = [*given["sources"], Path.cwd(), *application.folders(words)]
        return run_gdb(arguments, sources, given["work_item"])
    from clkiln.debug import launcher
    from clkiln.inputs import is_bundle

    file, invocation = launch_from(given)
    sources = [*given["sources"], *application.folders([file.path] if is_bundle(file.path) else [])]
    with ExitStack() as stack:
        words, work_item = launcher.prepare(stack, file, invocation, given["work_item"])
        return run_gdb([*arguments, "--args", *words], sources, work_item, invocation.kernel)


def gdb_main() -> None:
    """`clkiln-gdb` takes gdb's own arguments, so that an editor can use it in gdb's place."""
    from clkiln.debug.session import run_gdb

    gdb = click.Command("gdb", callback=lambda: run_gdb(arguments))
    arguments, sys.argv[1:] = sys.argv[1:], []
    run(gdb, "clkiln-gdb")
