"""Reads a driver's build log."""

import re

from clkiln.compiler import diagnostics
from clkiln.compiler.diagnostics import Diagnostic

# Each layout, and how to put it in clang's.
_LAYOUTS = (
    (r"(?m)^(error|warning): (.+?:\d+:\d+)(?: <Spelling=.*?\d>)?: ", r"\2: \1: "),  # PoCL
    (r'(?m)^"(.+?)", line (\d+): (?:catastrophic )?(error|warning)[^:]*: ', r"\1:\2: \3: "),  # AMD
)
_LACKS_FEATURE = re.compile(r"requires .*(cl_\w+|__opencl_c_\w+)|is not supported on")
_QUOTED_LINES = 5


def parse(log: str) -> list[Diagnostic]:
    for layout, replacement in _LAYOUTS:
        log = re.sub(layout, replacement, log)
    return diagnostics.parse(log.strip())


def last_lines(log: str) -> str:
    """What to quote of a driver that crashed."""
    return "\n".join(f"  {line[:200]}" for line in log.splitlines()[-_QUOTED_LINES:])


def lacks_feature(found: Diagnostic) -> bool:
    return found.severity == "error" and bool(_LACKS_FEATURE.search(found.message))
