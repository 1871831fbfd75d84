import math
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from clkiln.cli.compiling import (
    CompilingCommand,
    compile_options,
    progress_bar,
    settings_from,
    target_option,
)
from clkiln.cli.display import json_option, print_json, print_table, printable

if TYPE_CHECKING:
    from clkiln.analysis.report import Row
    from clkiln.analysis.subject import Subject

_BUDGETS = ("registers", "spills", "private_memory", "local_memory", "code_size")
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
    from dataclasses import replace

    from clkiln import api
    from clkiln.analysis import budgets
    from clkiln.analysis.selection import Selection
    from clkiln.analysis.subject import EMIT, LISTINGS
    from clkiln.compiler.catalogue import split_names
    from clkiln.compiler.errors import BuildError

    shows_code = given["listing"] or given["live"] or given["dot"]
    _refuse_conflicts(given, shows_code)
    request = api.Request(
        **{name: given[name] for name in ("files", "targets", "options", "links", "join")}
    )
    listings = [given["stage"]] if given["stage"] else LISTINGS
    settings = replace(settings_from(given), emit=(*EMIT, *listings))
    selection = Selection(
        request,
        settings,
        given["programs"],
        split_names(given["kernels"]),
        given["key"],
        _work_group_size(given["local"]),
        given["local_memory"],
        progress_bar,
    )
    limits = _budgets(given)
    with ExitStack() as stack:
        old = selection.baseline_rows(stack, given["baseline"]) if given["baseline"] else None
        subjects, built = selection.open(stack, request)
        for diagnostic in built.diagnostics if built else ():
            click.echo(diagnostic, err=True)
        _require("program", selection.programs, [subject.program for subject in subjects])
        subjects = [
            s for s in subjects if not selection.programs or s.program in selection.programs
        ]
        _require("kernel", selection.kernels, [k.name for s in subjects for k in s.kernels])
        subjects = [s for s in subjects if any(selection.wants(k.name) for k in s.kernels)]
        rows = selection.rows(subjects) if limits or not shows_code else []
        if shows_code:
            _print_code(subjects, built.files if built else [], selection.wants, given)
    verdicts = budgets.judge(rows, limits)
    if not shows_code:
        _print_figures(rows, old, [vars(verdict) for verdict in verdicts], given)
    if any(verdict.severity == "error" for verdict in verdicts):
        raise BuildError(*(replace(one, message=printable(one.message)) for one in verdicts))
    for verdict in verdicts:
        click.echo(printable(str(verdict)), err=True)


def _refuse_conflicts(given: dict[str, Any], shows_code: bool) -> None:
    from clkiln.inputs import is_bundle

    chosen = {**given, "json": given["as_json"], "listing": given["listing"] or given["live"]}
    clashes = {"csv": "json listing dot baseline", "dot": "listing", "baseline": "listing dot"}
    for name, others in clashes.items():
        for other in others.split():
            if chosen[name] and chosen[other]:
                raise click.UsageError(f"--{name} cannot go with --{other}")
    if given["stage"] and not shows_code:
        raise click.UsageError("--stage goes with --listing, --live or --dot")
    only_bundles = given["files"] and all(map(is_bundle, given["files"])) and not given["baseline"]
    if only_bundles and (given["options"] or given["links"] or given["join"]):
        raise click.UsageError("a bundle is compiled already, so it takes no compiler options")


def _work_group_size(text: str | None) -> int | None:
    if text and not re.fullmatch(r"[1-9]\d{0,5}([,x][1-9]\d{0,5}){0,2}", text):
        raise click.UsageError(f"--local takes a size such as 256 or 16,16, not {text!r}")
    return math.prod(map(int, re.split("[,x]", text))) if text else None


def _budgets(given: dict[str, Any]) -> dict[str, tuple[str, float]]:
    limits = {
        figure: (f"--max-{figure.replace('_', '-')}", given[f"max_{figure}"])
        for figure in _BUDGETS
        if given[f"max_{figure}"] is not None
    }
    if (percent := given["min_occupancy"]) is not None:
        if not (percent >= 1 or percent == 0):
            raise click.UsageError("--min-occupancy is a percentage: write 50 for half")
        limits["occupancy"] = "--min-occupancy", percent / 100
    return limits


def _require(what: str, names: Sequence[str], known: Sequence[str]) -> None:
    from clkiln.compiler.errors import AnalysisError, suggestion

    for name in names:
        if name not in known:
            listed = ", ".join(list(dict.fromkeys(known))[:20])
            hint = suggestion(name, set(known)) or f"; choose from {listed}"
            raise AnalysisError(f"there is no {what} {name!r}{printable(hint)}")


def _print_figures(
    rows: list["Row"], old: list["Row"] | None, verdicts: list["Row"], given: dict[str, Any]
) -> None:
    from clkiln.analysis import baseline, render, report

    changes = None if old is None else baseline.changes(old, rows)
    if given["as_json"]:
        found = [{name: one[name] for name in ("severity", "message")} for one in verdicts]
        print_json({"format": report.FORMAT, "kernels": rows, "changes": changes, "budgets": found})
    elif given["csv"]:
        click.echo(render.as_csv(rows).encode(errors="surrogateescape"), nl=False)
    elif changes == []:
        click.echo(f"no figure has changed since {printable(given['baseline'])}")
    elif changes:
        print_table(*render.table(changes, "changes"))
    else:
        print_table(*render.table(rows, "mix" if given["mix"] else "figures"))


def _print_code(
    subjects: list["Subject"], files: list[str], wants: Callable[[str], bool], given: dict[str, Any]
) -> None:
    """Source lines are shown only from `files`, which are those that the build read."""
    from dataclasses import replace

    from clkiln.analysis import render, report
    from clkiln.compiler.errors import AnalysisError

    stage = given["stage"] or ""
    readable = [subject for subject in subjects if subject.has_listing(stage)]
    what = f"{stage} listing".strip()
    others = ", ".join(dict.fromkeys(s.target for s in subjects if not s.has_listing(stage)))
    if not readable:
        raise AnalysisError(printable(f"there is no {what} to analyse for {others}"))
    if others:
        _note(f"there is no {what} to analyse for {others}")
    described, source_line = [], render.source_lines(files, readable[0].settings)
    for subject in map(replace, readable):
        listing = subject.listing(stage, live=given["live"])
        if given["live"] and all(line.live is None for line in listing.lines):
            _note(f"live registers are unknown for {listing.stage} on {subject.target}")
        for kernel in (k.name for k in subject.kernels if k.name in listing.functions):
            title = f"{kernel} of {subject.program} on {subject.target}"
            if not wants(kernel):
                continue
            if given["as_json"]:
                names = {name: getattr(subject, name) for name in ("program", "variant", "target")}
                described.append(names | render.as_json(listing, kernel))
            elif given["dot"]:
                click.echo(render.dot(listing, kernel, title), nl=False)
            else:
                click.secho(printable(f"== {title} ({listing.stage})"), bold=True)
                for text in render.interleaved(listing, kernel, source_line):
                    click.secho(
                        printable(text.expandtabs(4)), fg="green" if text[0] == ";" else None
                    )
                click.echo()
    if given["as_json"]:
        print_json({"format": report.FORMAT, "listings": described})


def _note(message: str) -> None:
    click.echo(printable(f"clkiln: note: {message}"), err=True)
