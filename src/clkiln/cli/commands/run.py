from typing import Any

import click

from clkiln.cli.compiling import CompilingCommand, compile_options, target_option
from clkiln.cli.display import json_option
from clkiln.cli.launching import ARGUMENT_HELP, launch_options


@click.command(
    "run",
    cls=CompilingCommand,
    help=f"Run one kernel, and print what it wrote.\n\n{ARGUMENT_HELP}",
)
@click.argument("path", metavar="FILE-OR-BUNDLE")
@click.argument("kernel")
@launch_options
@click.option("-d", "--device", help="Its number, part of its name, gpu or cpu. [a GPU if any]")
@target_option
@click.option("-p", "--program", help="Needed when several of a bundle's programs have the kernel.")
@click.option("--variant")
@click.option("--key", metavar="KEYFILE", help="Opens an encrypted bundle. Also takes env:NAME.")
@click.option("--link", "links", multiple=True, metavar="[TARGET=]FILE", help="Link its functions.")
@click.option("--save", metavar="DIR", help="Write each output there, as NAME.npy.")
@click.option("--time", "timed", is_flag=True, help="Print the kernel's time, not its outputs.")
@click.option("--compare", metavar="OTHER", help="Compare outputs and speed with another build.")
@click.option("--repeat", type=click.IntRange(1), default=10, help="Timed launches. [10]")
@click.option(
    "--tolerance", type=click.FloatRange(0), default=1e-5, help="Relative, for floats. [1e-5]"
)
@json_option
@compile_options
def command(**given: Any) -> int:
    from clkiln.cli.running import run

    return run(given)
