from pathlib import Path
from typing import Any

import click

from clkiln.cli.examining import ExaminingCommand, subject_options
from clkiln.cli.launching import ARGUMENT_HELP, POSITION

_HELP = f"""Debug a kernel in gdb, on the embedded CPU runtime.

\b
  clkiln debug k.cl KERNEL --global 16 --arg 'int[16]'    stops on its first line
  clkiln debug --ex 'break KERNEL' --ex run -- ./app      a whole application

In gdb, `work-item` shows the current ids, and `work-item 5,0,0` stops only for that one.

{ARGUMENT_HELP}"""


@click.command("debug", cls=ExaminingCommand, help=_HELP)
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
@subject_options
def command(**given: Any) -> int:
    from clkiln.cli.debugging import debug

    return debug(given)
