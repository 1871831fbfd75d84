"""Messages about the user's code: read from tools, merged across targets, and printed."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

_HEADLINE = re.compile(
    r"(?:(?P<file>.+?):(?P<line>\d+):(?:(?P<column>\d+):)? |[\w.+-]+: )?"
    r"(?:fatal )?(?P<severity>error|warning): (?P<message>.*)"
)
_NOISE = re.compile(r"In file included from <built-in>|\d+ (warning|error)s?( and .*)? generated")
_NAMED_TARGETS = 4


@dataclass(frozen=True)
class Diagnostic:
    severity: str  # error, warning or note
    message: str
    file: str = ""
    line: int = 0
    column: int = 0
    detail: str = field(default="", compare=False)  # the source excerpt and the tool's notes
    targets: tuple[str, ...] = field(default=(), compare=False)  # empty when it holds for all
    # Stands in for a line that is not known yet: a pattern for `survey.first_use`.
    about: str = field(default="", compare=False)

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part)
        text = f"{place or 'clkiln'}: {self.severity}: {self.message}"
        if self.targets:
            more = len(self.targets) - _NAMED_TARGETS
            names = ", ".join(self.targets[:_NAMED_TARGETS])
            text += f" [{names} and {more} more]" if more > 0 else f" [{names}]"
        return f"{text}\n{self.detail}" if self.detail else text


def parse(log: str) -> list[Diagnostic]:
    """Reads a log in clang's layout, which LLVM's other tools share."""
    found: list[tuple[re.Match[str], list[str]]] = []
    include_trail: list[str] = []
    for line in log.splitlines():
        if _NOISE.match(line):
            continue
        if line.startswith("In file included from "):
            include_trail.append(f"  included from {line[22:].rstrip(':')}")
        elif not re.match(r" +\d* \|", line) and (headline := _HEADLINE.fullmatch(line)):
            found.append((headline, include_trail))
            include_trail = []
        elif found:
            found[-1][1].append(line)
            include_trail = []
    return [_diagnostic(headline, detail) for headline, detail in found]


def _diagnostic(headline: re.Match[str], detail: list[str]) -> Diagnostic:
    file = headline["file"] or ""
    located = bool(file) and "<unknown>" not in file and file != "<built-in>"
    return Diagnostic(
        headline["severity"],
        headline["message"].removeprefix("<unknown>:0:0: "),
        os.path.normpath(file) if located else "",
        int(headline["line"]) if located else 0,
        int(headline["column"] or 0) if located else 0,
        "\n".join(sorted(detail, key=lambda line: line.startswith("  included from"))),
    )


def merge(by_target: Mapping[str, Iterable[Diagnostic]]) -> list[Diagnostic]:
    """One copy of each message. It names its targets unless all of them gave it."""
    givers: dict[Diagnostic, dict[str, None]] = {}
    for target, diagnostics in by_target.items():
        for diagnostic in diagnostics:
            givers.setdefault(diagnostic, {})[target] = None
    return [
        replace(diagnostic, targets=tuple(targets) if len(targets) < len(by_target) else ())
        for diagnostic, targets in givers.items()
    ]
