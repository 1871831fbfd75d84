"""The options of every command that launches a kernel."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from clkiln.cli.compiling import F, together

if TYPE_CHECKING:
    from clkiln.launch.invocation import Invocation

ARGUMENT_HELP = """\b
Each --arg is one of:
  float:2  int4:1,2,3,4  7    a value; a bare number takes the parameter's type
  'int[64]'                   a zeroed buffer, or that much local memory
  'int[64]:1,2'               filled with those numbers, or :range, or :random
  'float4[480,640]'           also an image, rows first
  @x.npy                      a buffer, an image or a struct, from NumPy
  sampler:linear,repeat,normalized    null"""


class _ExtentType(click.ParamType):  # type: ignore[type-arg]
    name = "X[,Y[,Z]]"

    def __init__(self, least: int) -> None:
        self._least = least

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[int, ...]:
        is_list = re.fullmatch(r"[0-9]{1,18}([,x][0-9]{1,18}){0,2}", value)
        extent = tuple(map(int, re.split("[,x]", value))) if is_list else ()
        if min(extent, default=-1) < self._least:
            self.fail(f"{value!r} is not one to three numbers from {self._least} up", param, ctx)
        return extent


SIZES, POSITION = _ExtentType(1), _ExtentType(0)


def launch_options(function: F) -> F:
    """Adds the options that `invocation_from` reads."""
    decorate: Callable[[F], F] = together(
        click.option("--global", "global_size", type=SIZES, help="The number of work-items."),
        click.option("--local", "group_size", type=SIZES, help="The work-group size."),
        click.option("--offset", type=POSITION, help="The first global id."),
        click.option("--arg", "arguments", multiple=True, help="One for each parameter, in order."),
    )
    return decorate(function)


def invocation_from(kernel: str, given: dict[str, Any]) -> "Invocation":
    """Takes the options of `launch_options` out of a command's arguments."""
    from clkiln.launch.invocation import Invocation

    if given["global_size"] is None:
        raise click.UsageError("say how many work-items to run, as in --global 64")
    names = ("global_size", "group_size", "offset", "arguments")
    return Invocation(kernel, *map(given.pop, names))
