from typing import Any

import click

from clkiln.cli.compiling import CompilingCommand, compile_options, target_option
from clkiln.cli.display import json_option

_COUNT = click.IntRange(0)


@click.command("analyze", cls=CompilingCommand)
@click.argument("files", nargs=-1)
@target_option
@click.option("-p", "--program", "programs", multiple=True, metavar="NAME", help="Only this one.")
@click.option("-k", "--kernel", "kernels", multiple=True, metavar="NAME", help="Only this one.")
@click.option("--join", is_flag=True, help="Make the files one program, in order.")
@click.option("--link", "links", multiple=True, metavar="[TARGET=]FILE", help="Link its functions.")
@click.option("--key", metavar="KEYFILE", help="Opens an encrypted bundle. Also takes env:NAME.")
@click.option("--local", metavar="X[,Y[,Z]]", help="The work-group size, for occupancy. [256]")
@click.option("--local-memory", type=_COUNT, default=0, metavar="BYTES", help="Of local arguments.")
@click.option("--mix", is_flag=True, help="Show the instructions by category.")
@click.option("--listing", is_flag=True, help="Show the code under its source lines.")
@click.option("--live", is_flag=True, help="The listing, with the registers in use.")
@click.option("--dot", is_flag=True, help="Write the control-flow graph for Graphviz.")
@click.option("--stage", help="What the listing or graph shows, such as ll. [the machine code]")
@json_option
@click.option("--csv", is_flag=True, help="Print CSV.")
@click.option("--baseline", metavar="OLD", help="Show changes since this JSON, bundle or source.")
@click.option("--max-registers", type=_COUNT, metavar="N", help="Budgets: exit 1 beyond them.")
@click.option("--max-spills", type=_COUNT, metavar="N")
@click.option("--max-private-memory", type=_COUNT, metavar="BYTES")
@click.option("--max-local-memory", type=_COUNT, metavar="BYTES")
@click.option("--max-code-size", type=_COUNT, metavar="BYTES")
@click.option("--min-occupancy", type=click.FloatRange(0, 100), metavar="PERCENT")
@compile_options
def command(**given: Any) -> None:
    """Show what each kernel takes of each GPU, and its code.

    Each FILE is a source, a hand-written stage or a bundle. With no FILE, clkiln.toml is read.
    A figure that a target does not give is shown as ?.
    """
    from clkiln.cli.analyzing import run

    run(given)
