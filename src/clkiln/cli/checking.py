"""What `clkiln check` does with its options, and what it prints."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from clkiln.cli.display import printable
from clkiln.cli.examining import subject_from
from clkiln.cli.launching import invocation_from
from clkiln.debug import application
from clkiln.debug.check import check_application, check_kernel
from clkiln.debug.errors import DebugError
from clkiln.debug.findings import Finding, Log, SourcePlace
from clkiln.debug.oclgrind import MOST_OCCURRENCES, UNNAMED_SOURCE
from clkiln.debug.sources import Finder


def check(given: dict[str, Any]) -> int:
    log, words = Log(), given["application"]
    finder = Finder([Path.cwd(), *application.folders(words or [given["path"]])])
    try:
        if words:
            checked, status = words[0], check_application(words, log)
        else:
            bound = check_kernel(subject_from(given), invocation_from(given["kernel"], given), log)
            size = ",".join(map(str, bound.local_size or ()))
            checked, status = f"{bound.kernel}, in work-groups of {size}", 0
    finally:
        for finding in log.findings.values():
            for line in _describe(finding, finder):
                click.echo(printable(line.expandtabs(4)))
    if log.failures:
        raise DebugError(f"oclgrind cannot run this kernel: {log.failures[0]}")
    if status and not log.findings:
        raise DebugError(
            f"{checked} ended with status {status}, so the check may be incomplete. "
            "On oclgrind a bundle needs `-t spir` or --embed-source"
        )
    count = len(log.findings)
    rest = f" in the first {MOST_OCCURRENCES} faults" * log.cut_short
    click.echo(printable(f"{checked}: {count or 'no'} finding{'s' * (count != 1)}{rest}"), err=True)
    return 1 if count else 0


def _describe(finding: Finding, finder: Finder) -> Iterator[str]:
    who = " and ".join(finding.involved) or "a work-item"
    more = f", and {finding.count - 1} more" * (finding.count > 1)
    if not finding.places:
        yield f"{finding.kernel or 'clkiln'}: error: {finding.message}"
    for index, place in enumerate(dict.fromkeys(finding.places)):
        remark = "note: it conflicts with this" if index else f"error: {finding.message}"
        name, text = _source_line(place, finder)
        yield f"{name}:{place.line}:{place.column}: {remark}"
        if text:
            yield f"{place.line:5} | {text}"
    yield f"  by {who} of {finding.kernel}{more}"


def _source_line(place: SourcePlace, finder: Finder) -> tuple[str, str]:
    if place.file == UNNAMED_SOURCE and not Path(place.file).exists():
        file = finder.with_line(place.line, place.text)
        return str(file or place.file), place.text
    file = finder.by_path(Path(place.file))
    lines = file.read_bytes().splitlines() if file else []
    text = b"".join(lines[place.line - 1 : place.line]).decode("utf-8-sig", errors="replace")
    return str(file or place.file), text
