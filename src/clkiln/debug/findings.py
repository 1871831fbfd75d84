"""Reads oclgrind's log into one finding for each fault in the source."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

_PLACE = re.compile(r"\tAt line (\d+) \(column (\d+)\) of (.*):")
_WHO = re.compile(r"Global\((\d+,\d+,\d+)\)|(?:Group|Work-group: )\((\d+,\d+,\d+)\)")
_KERNEL = re.compile(r"\tKernel: +(.*)")
_FATAL = "OCLGRIND FATAL ERROR"
_OVERRUN = "out-of-bounds"
_WORDINGS = (
    (
        r"Invalid (read|write) of size (\d+) at (\w+) memory.*",
        rf"{_OVERRUN} \1 of size \2 in \3 memory",
    ),
    (
        r"Index \((-?\d+)\) exceeds static array size \((\d+)\)",
        rf"{_OVERRUN} index \1 into an array of \2",
    ),
    (r"(\S+ data race) at (\w+) memory.*", r"\1 in \2 memory"),
    (r"Work-group divergence detected \((.*)\)", r"\1 divergence"),
)


@dataclass(frozen=True, order=True)
class SourcePlace:
    file: str
    line: int
    column: int
    text: str  # that line of what oclgrind compiled


@dataclass
class Finding:
    message: str
    kernel: str
    places: list[SourcePlace]  # the fault, and the access or barrier that it conflicts with
    involved: list[str]  # the work-items or work-groups of its first occurrence
    count: int = 1


class Log:
    """The findings of one run. Repeats of a finding are counted, not stored."""

    def __init__(self) -> None:
        self.findings: dict[object, Finding] = {}
        self.failures: list[str] = []  # where oclgrind itself gave up
        self.cut_short = False

    def read(self, lines: Iterable[str]) -> None:
        for headline, *body in _messages(lines):
            if headline.startswith(_FATAL):
                self.failures.append(body[0].strip() if body else headline)
            elif "suppressing further errors" in headline:
                self.cut_short = True
            elif body and not self.failures:  # what follows a failure may be its effect
                self._add(_finding(headline, body))

    def _add(self, finding: Finding) -> None:
        kind = _OVERRUN if _OVERRUN in finding.message else re.sub(r"\d+", "", finding.message)
        key = kind, finding.kernel, *sorted(finding.places)
        if (first := self.findings.setdefault(key, finding)) is not finding:
            first.count += 1


def _messages(lines: Iterable[str]) -> Iterator[list[str]]:
    """Splits the log into messages at blank lines."""
    message: list[str] = []
    for line in lines:
        if text := line.rstrip("\n"):
            message.append(text)
        elif message:
            yield message
            message = []
    if message:
        yield message


def _finding(headline: str, body: list[str]) -> Finding:
    message = headline
    for pattern, wording in _WORDINGS:
        message = re.sub(pattern, wording, message)
    message = message[0].lower() + message[1:]
    details = [line.strip() for line in body if line.startswith("\tOnly ")]
    places = [
        SourcePlace(os.path.normpath(at[3]), int(at[1]), int(at[2]), following.strip())
        for line, following in zip(body, [*body[1:], ""], strict=False)
        if (at := _PLACE.fullmatch(line))
    ]
    involved = [
        f"work-item {who[1]}" if who[1] else f"work-group {who[2]}"
        for line in body
        if not line.startswith("\t ") and (who := _WHO.search(line))
    ]
    kernel = next((named[1] for line in body if (named := _KERNEL.fullmatch(line))), "")
    return Finding(": ".join([message, *map(str.lower, details)]), kernel, places, involved)
