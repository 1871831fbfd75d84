"""What changed since an earlier analysis."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from clkiln.analysis.report import FIGURES, FORMAT, IDENTITY, Row, identity
from clkiln.compiler.errors import AnalysisError

_SIZE_LIMIT = 256 << 20


def read_report(path: str) -> list[Row]:
    """The rows of a file that `analyze --json` wrote."""
    try:
        if Path(path).stat().st_size > _SIZE_LIMIT or not Path(path).is_file():
            raise AnalysisError(f"the baseline {path} is not a file of at most 256 MiB")
        report = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise AnalysisError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise AnalysisError(f"the baseline {path} is not JSON: {error}") from None
    rows = report.get("kernels") if isinstance(report, dict) else None
    if isinstance(rows, list) and report.get("format", FORMAT) != FORMAT:
        raise AnalysisError(f"{path} has format {report['format']!r}; this clkiln reads {FORMAT}")
    if not (isinstance(rows, list) and all(map(_is_row, rows))):
        raise AnalysisError(f"the baseline {path} was not written by `clkiln analyze --json`")
    return rows


def _is_row(row: Any) -> bool:
    return (
        isinstance(row, dict)
        and all(isinstance(row.get(name), str) for name in IDENTITY)
        and all(isinstance(row.get(name, ""), int | float | None) for name in FIGURES)
    )


def changes(old: Sequence[Row], new: Sequence[Row]) -> list[Row]:
    """One record for each kernel and target that was added, removed or changed."""
    old_programs, new_programs = ({row["program"] for row in rows} for rows in (old, new))
    if len(old_programs) == len(new_programs) == 1:  # old.cl against new.cl
        old = [row | {"program": new[0]["program"]} for row in old]
    before, found = {identity(row): row for row in old}, []
    for row in new:
        earlier = before.pop(identity(row), None)
        figures = {
            name: {"old": earlier[name], "new": row[name]}
            for name in FIGURES
            if earlier and earlier[name] != row[name]
        }
        if figures or not earlier:
            found.append(_change(row, "changed" if earlier else "added", figures))
    return found + [_change(row, "removed", {}) for row in before.values()]


def _change(row: Row, status: str, figures: dict[str, Any]) -> Row:
    return {name: row[name] for name in IDENTITY} | {"status": status, "figures": figures}
