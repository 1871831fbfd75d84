"""What `debug` and `check` examine: one kernel, or after `--` a whole application."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from clkiln.cli.compiling import CompilingCommand, F, compile_options, settings_from, together
from clkiln.cli.launching import launch_options

if TYPE_CHECKING:
    from clkiln.inputs import Input

_FOR_ONE_KERNEL = (
    *("path", "kernel", "global_size", "group_size", "offset", "arguments"),
    *("program", "variant", "key", "links", "options"),
)


class ExaminingCommand(CompilingCommand):
    """The callback gets the words after `--` as `application`."""

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["[OPTIONS]", "(FILE-OR-BUNDLE KERNEL | -- PROGRAM [ARGUMENT]...)"]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        remaining = super().parse_args(ctx, args[:end])
        application = ctx.params["application"] = tuple(args[end + 1 :])
        if application and any(ctx.params[name] for name in _FOR_ONE_KERNEL):
            ctx.fail(
                "an application builds and launches its own kernels; "
                "compiler options for it go in CLKILN_BUILD_OPTIONS"
            )
        if not (application or ctx.params["kernel"] or ctx.resilient_parsing):
            ctx.fail("name a file and a kernel, or put a program after --")
        return remaining


def subject_options(function: F) -> F:
    """Adds the options that `subject_from` and `invocation_from` read."""
    decorate: Callable[[F], F] = together(
        click.argument("path", required=False),
        click.argument("kernel", required=False),
        launch_options,
        click.option(
            "-p", "--program", help="When several of a bundle's programs have the kernel."
        ),
        click.option("--variant"),
        click.option("--key", metavar="KEYFILE", help="Opens an encrypted bundle. Or env:NAME."),
        click.option("--link", "links", multiple=True, metavar="FILE", help="Link its functions."),
        compile_options,
    )
    return decorate(function)


def subject_from(given: dict[str, Any]) -> "Input":
    from clkiln.inputs import Input

    names = ("options", "links", "program", "variant", "key")
    return Input(
        given["path"], lambda: settings_from(dict(given)), (), *(given[name] for name in names)
    )
