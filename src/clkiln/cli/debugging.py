"""What `clkiln debug` does with its options, and `clkiln-gdb`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from clkiln.cli.examining import subject_from
from clkiln.cli.launching import invocation_from
from clkiln.cli.main import run
from clkiln.debug import application
from clkiln.debug.session import Session, run_gdb
from clkiln.inputs import is_bundle


def debug(given: dict[str, Any]) -> int:
    arguments = ["-batch"] * given["batch"]
    arguments += [word for command in given["commands"] for word in ("-ex", command)]
    if words := given["application"]:
        arguments += ["--args", *application.command(words)]
        sources = [*given["sources"], Path.cwd(), *application.folders(words)]
        return run_gdb(Session(arguments, sources, given["work_item"]))
    from clkiln.debug import launcher

    subject, invocation = subject_from(given), invocation_from(given["kernel"], given)
    with ExitStack() as stack:
        launch = launcher.prepare(stack, subject, invocation, given["work_item"])
        sources = [
            *given["sources"],
            *application.folders([subject.path] * is_bundle(subject.path)),
        ]
        arguments += ["--args", *launch.command]
        return run_gdb(Session(arguments, sources, launch.work_item, invocation.kernel))


def gdb_main() -> None:
    """`clkiln-gdb` takes gdb's own arguments, so that an editor can use it in gdb's place."""
    gdb = click.Command("gdb", callback=lambda: run_gdb(Session(arguments)))
    arguments, sys.argv[1:] = sys.argv[1:], []
    run(gdb, "clkiln-gdb")
