"""What `clkiln build` does with its options, and what it prints."""

import contextlib
from dataclasses import asdict, replace
from typing import Any

import click

from clkiln import api
from clkiln.backends.registry import CATALOGUE
from clkiln.cli.compiling import progress_bar, settings_from
from clkiln.cli.display import print_json, print_table
from clkiln.compiler import pipeline
from clkiln.compiler.catalogue import split_names
from clkiln.compiler.errors import BuildError
from clkiln.compiler.limits import size_text


def run(given: dict[str, Any]) -> None:
    settings = replace(
        settings_from(given),
        emit=tuple(split_names(given.pop("emit"))),
        keep_going=given.pop("keep_going"),
    )
    dry_run, explain, as_json = given.pop("dry_run"), given.pop("explain"), given.pop("as_json")
    scheduler = given.pop("scheduler")
    if given.pop("write_depfile"):
        given["depfile"] = given["depfile"] or ""
    try:
        build = api.resolve(api.Request(**given), settings)
        if dry_run:
            _print_plan(build, as_json)
        else:
            _print_report(_build(build, scheduler), explain, as_json)
    except BuildError as error:
        if as_json:
            print_json({"ok": False, "diagnostics": [asdict(found) for found in error.diagnostics]})
        raise


def _build(build: api.Resolved, scheduler: str | None) -> api.Report:
    with contextlib.ExitStack() as stack:
        settings = replace(build.settings, on_progress=stack.enter_context(progress_bar()))
        if scheduler:
            from clkiln.compiler.cluster import connect

            executor, slots = stack.enter_context(connect(scheduler))
            settings = replace(settings, executor=executor, jobs=settings.jobs or slots)
        return api.run_build(replace(build, settings=settings))


def _print_plan(build: api.Resolved, as_json: bool) -> None:
    jobs = [
        {
            "program": planned.program.name,
            "variant": planned.program.variant,
            "target": item.target.name,
            "files": list(item.origin.files),
        }
        for planned in pipeline.plan(CATALOGUE, build.programs, build.settings)
        for item in planned.items
    ]
    if as_json:
        print_json({"ok": True, "output": str(build.output), "jobs": jobs})
        return
    rows = [(job["program"], job["variant"], job["target"], " ".join(job["files"])) for job in jobs]
    print_table(("program", "variant", "target", "files"), rows)


def _print_report(report: api.Report, explain: bool, as_json: bool) -> None:
    compilation = report.compilation
    jobs = [
        {
            "program": compiled.planned.program.name,
            "variant": compiled.planned.program.variant,
            "target": result.target.name,
            "size": result.outputs[result.image_stage].size,
            "cached": not result.miss,
            "miss": result.miss or None,
        }
        for compiled in compilation.programs
        for result in compiled.results
    ]
    for diagnostic in compilation.diagnostics:
        click.echo(diagnostic, err=True)
    if as_json:
        found = [asdict(diagnostic) for diagnostic in compilation.diagnostics]
        paths = {"output": str(report.output), "emitted": list(map(str, report.emitted))}
        print_json({"ok": True, **paths, "jobs": jobs, "diagnostics": found})
        return
    compiled = [job for job in jobs if not job["cached"]]
    if explain and compiled:
        rows = [(job["program"], job["variant"], job["target"], job["miss"]) for job in compiled]
        print_table(("program", "variant", "target", "compiled because"), rows)
    for path in report.emitted:
        click.echo(path)
    click.echo(
        f"{report.output}: {_count(len(compilation.programs), 'program')}, "
        f"{_count(len(jobs), 'image')} ({len(jobs) - len(compiled)} cached), "
        f"{size_text(report.output.stat().st_size)}"
    )


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
