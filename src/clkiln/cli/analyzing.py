"""What `clkiln analyze` does with its options, and what it prints."""

import contextlib
import math
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from typing import Any

import click

from clkiln import api
from clkiln.analysis import baseline, budgets, render
from clkiln.analysis.report import FIGURES, FORMAT, Row, figure_text, program_label, rows_of
from clkiln.analysis.subject import EMIT, LISTINGS, Subject, subject_of, subjects_of
from clkiln.backends.matching import answers_to
from clkiln.cli.compiling import progress_bar, settings_from
from clkiln.cli.display import print_json, print_table, printable
from clkiln.compiler.catalogue import split_names
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.errors import AnalysisError, BuildError, suggestion
from clkiln.compiler.listing.flow import graph_of
from clkiln.compiler.listing.lines import CATEGORIES, Listing, Place
from clkiln.compiler.pipeline import Settings
from clkiln.compiler.schedule import core_count
from clkiln.inputs import is_bundle, open_images

_BUDGETS = ("registers", "spills", "private_memory", "local_memory", "code_size")
_HEADINGS = ("registers", "scalar", "spills", "private", "local", "code", "instr", "occupancy")


@dataclass
class Opened:
    subjects: list[Subject]
    diagnostics: list[Diagnostic]
    source_line: Callable[[Place], str] = lambda place: ""


@dataclass(frozen=True)
class _AnalysisRun:
    request: api.Request
    settings: Settings
    programs: list[str]
    kernels: list[str]
    key: str | None
    work_group_size: int | None
    local_memory: int

    def wants(self, kernel: str) -> bool:
        return not self.kernels or kernel in self.kernels

    def open(self, stack: contextlib.ExitStack, files: tuple[str, ...]) -> Opened:
        with progress_bar() as show:
            settings = replace(self.settings, on_progress=show)
            built, settings, images = open_images(
                stack, replace(self.request, files=files), settings
            )
        stored = [subject_of(image, settings, self.key) for image in images]
        if built is None:
            return Opened(stored, [])
        subjects = [*subjects_of(built, settings), *stored]
        return Opened(subjects, built.diagnostics, render.source_lines(built.files, settings))

    def chosen(self, subjects: list[Subject]) -> list[Subject]:
        _require("program", self.programs, [subject.program for subject in subjects])
        subjects = [s for s in subjects if not self.programs or s.program in self.programs]
        _require("kernel", self.kernels, [k.name for s in subjects for k in s.kernels])
        return [s for s in subjects if any(self.wants(kernel.name) for kernel in s.kernels)]

    def rows(self, subjects: Sequence[Subject]) -> list[Row]:
        def measure(subject: Subject) -> list[Row]:
            fresh = replace(subject)  # so that no disassembly outlives its rows
            return rows_of(fresh, self.work_group_size, True, self.local_memory, self.wants)

        pool = ThreadPoolExecutor(self.settings.jobs or core_count())
        try:
            rows = [row for found in pool.map(measure, subjects) for row in found]
        except BaseException:
            self.settings.supervisor.cancel()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
        by_kernel: dict[tuple[str, ...], list[Row]] = {}
        for row in rows:
            by_kernel.setdefault((program_label(row), row["kernel"]), []).append(row)
        return [row for group in by_kernel.values() for row in group]


def run(given: dict[str, Any]) -> None:
    shows_code = given["listing"] or given["live"] or given["dot"]
    _refuse_conflicts(given, shows_code)
    request = api.Request(
        **{name: given[name] for name in ("files", "targets", "options", "links", "join")}
    )
    listings = [given["stage"]] if given["stage"] else LISTINGS
    settings = replace(settings_from(given), emit=(*EMIT, *listings))
    analysis = _AnalysisRun(
        request,
        settings,
        list(given["programs"]),
        split_names(given["kernels"]),
        given["key"],
        _work_group_size(given["local"]),
        given["local_memory"],
    )
    limits = _budgets(given)
    with contextlib.ExitStack() as stack:
        old = _baseline_rows(stack, analysis, given["baseline"]) if given["baseline"] else None
        opened = analysis.open(stack, request.files)
        for diagnostic in opened.diagnostics:
            click.echo(diagnostic, err=True)
        subjects = analysis.chosen(opened.subjects)
        rows = analysis.rows(subjects) if limits or not shows_code else []
        if shows_code:
            _print_code(replace(opened, subjects=subjects), analysis.wants, given)
    verdicts = budgets.judge(rows, limits)
    if not shows_code:
        _print_figures(rows, old, [asdict(verdict) for verdict in verdicts], given)
    if any(verdict.severity == "error" for verdict in verdicts):
        raise BuildError(*(replace(one, message=printable(one.message)) for one in verdicts))
    for verdict in verdicts:
        click.echo(printable(str(verdict)), err=True)


def _refuse_conflicts(given: dict[str, Any], shows_code: bool) -> None:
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
    for name in names:
        if name not in known:
            listed = ", ".join(list(dict.fromkeys(known))[:20])
            hint = suggestion(name, set(known)) or f"; choose from {listed}"
            raise AnalysisError(f"there is no {what} {name!r}{printable(hint)}")


def _baseline_rows(stack: contextlib.ExitStack, analysis: _AnalysisRun, path: str) -> list[Row]:
    """Narrowed as the new rows are, so that what was not asked about is not called removed."""
    targets = split_names(analysis.request.targets)
    if path.lower().endswith(".json"):
        rows = baseline.read_report(path)
    else:
        whole = replace(analysis, request=replace(analysis.request, targets=()))
        subjects = (whole if is_bundle(path) else analysis).open(stack, (path,)).subjects
        rows = analysis.rows([s for s in subjects if _among(s.target, targets)])
    return [
        row
        for row in rows
        if analysis.wants(row["kernel"])
        and _among(row["target"], targets)
        and (not analysis.programs or row["program"] in analysis.programs)
    ]


def _among(target: str, names: Sequence[str]) -> bool:
    return not names or any(answers_to(target, name) for name in names)


def _print_figures(
    rows: list[Row], old: list[Row] | None, verdicts: list[Row], given: dict[str, Any]
) -> None:
    changes = None if old is None else baseline.changes(old, rows)
    if given["as_json"]:
        found = [{name: one[name] for name in ("severity", "message")} for one in verdicts]
        print_json({"format": FORMAT, "kernels": rows, "changes": changes, "budgets": found})
    elif given["csv"]:
        click.echo(render.as_csv(rows).encode(errors="surrogateescape"), nl=False)
    elif changes == []:
        click.echo(f"no figure has changed since {printable(given['baseline'])}")
    elif changes:
        _print_rows(changes, ("change",), lambda change: [_change_text(change)])
    elif given["mix"]:
        _print_rows(rows, ("instr", *CATEGORIES), _mix_cells)
    else:
        _print_rows(rows, (*_HEADINGS, "group", "limited by"), _figure_cells)


def _print_rows(
    rows: list[Row], headings: Sequence[str], cells: Callable[[Row], Sequence[object]]
) -> None:
    skip = len({program_label(row) for row in rows}) == 1
    print_table(
        ("program", "kernel", "target", *headings)[skip:],
        [(program_label(row), row["kernel"], row["target"], *cells(row))[skip:] for row in rows],
    )


def _figure_cells(row: Row) -> list[str]:
    figures = [figure_text(name, row[name]) for name in FIGURES]
    return [*figures, str(row["work_group_size"] or ""), ", ".join(row["limited_by"] or ())]


def _mix_cells(row: Row) -> list[str]:
    counts = {"instructions": row["instructions"], **(row["mix"] or dict.fromkeys(CATEGORIES))}
    return [figure_text(name, count) for name, count in counts.items()]


def _change_text(change: Row) -> str:
    parts = [
        f"{name.replace('_', ' ')} {' -> '.join(figure_text(name, n) for n in pair.values())}"
        for name, pair in change["figures"].items()
    ]
    return ", ".join(parts) or change["status"]


def _print_code(opened: Opened, wants: Callable[[str], bool], given: dict[str, Any]) -> None:
    stage = given["stage"] or ""
    readable = [subject for subject in opened.subjects if subject.has_listing(stage)]
    what = f"{stage} listing".strip()
    others = ", ".join(dict.fromkeys(s.target for s in opened.subjects if not s.has_listing(stage)))
    if not readable:
        raise AnalysisError(printable(f"there is no {what} to analyse for {others}"))
    if others:
        _note(f"there is no {what} to analyse for {others}")
    described = []
    for subject in map(replace, readable):
        listing = subject.listing(stage, live=given["live"])
        if given["live"] and all(line.live is None for line in listing.lines):
            _note(f"live registers are unknown for {listing.stage} on {subject.target}")
        for kernel in (k.name for k in subject.kernels if k.name in listing.functions):
            title = f"{kernel} of {subject.program} on {subject.target}"
            if not wants(kernel):
                continue
            if given["as_json"]:
                described.append(_described(subject, listing, kernel))
            elif given["dot"]:
                click.echo(render.dot(listing, kernel, title), nl=False)
            else:
                click.secho(printable(f"== {title} ({listing.stage})"), bold=True)
                for text in render.interleaved(listing, kernel, opened.source_line):
                    click.secho(
                        printable(text.expandtabs(4)), fg="green" if text[0] == ";" else None
                    )
                click.echo()
    if given["as_json"]:
        print_json({"format": FORMAT, "listings": described})


def _note(message: str) -> None:
    click.echo(printable(f"clkiln: note: {message}"), err=True)


def _described(subject: Subject, listing: Listing, kernel: str) -> Row:
    graph = graph_of(listing, kernel)
    blocks = [
        {name: getattr(block, name) for name in ("function", "name", "successors", "calls")}
        | {
            "instructions": [
                {
                    "text": " ".join(line.text.split()),
                    "category": line.category,
                    "source": line.source and asdict(line.source),
                    "live": line.live,
                    "live_scalar": line.live_scalar,
                }
                for line in listing.lines[block.first : block.last + 1]
                if line.opcode
            ]
        }
        for block in graph.blocks
    ]
    names = {name: getattr(subject, name) for name in ("program", "variant", "target")}
    loops = [asdict(loop) for loop in graph.loops]
    return {**names, "kernel": kernel, "stage": listing.stage, "blocks": blocks, "loops": loops}
