"""Limits on figures, for a CI run to fail on."""

from collections.abc import Mapping, Sequence

from clkiln.analysis.report import Row, figure_text, program_label
from clkiln.backends.registry import CATALOGUE
from clkiln.compiler.diagnostics import Diagnostic


def judge(rows: Sequence[Row], limits: Mapping[str, float]) -> list[Diagnostic]:
    """Checks each figure against its limit, which is a minimum for occupancy and else a maximum.

    An unknown figure fails. Only IL, whose figures a driver settles later, gets a warning instead,
    and only when some machine code of the same kernel was checked.
    """
    found = []
    for figure, limit in limits.items():
        is_minimum, words = figure == "occupancy", figure.replace("_", " ")
        option = f"--{'min' if is_minimum else 'max'}-{figure.replace('_', '-')}"
        checked = {_kernel(row) for row in rows if row[figure] is not None}
        skipped: dict[str, None] = {}
        for row in rows:
            what, value = f"{_kernel(row)} on {row['target']}: {words}", row[figure]
            if value is None and not row["machine_code"] and _kernel(row) in checked:
                skipped[row["target"]] = None
            elif value is None:
                message = f"{what} unknown, so {option} cannot be checked{_hint(row, figure)}"
                found.append(Diagnostic("error", message))
            elif value < limit if is_minimum else value > limit:
                shown, allowed = figure_text(figure, value), figure_text(figure, limit)
                found.append(Diagnostic("error", f"{what} {shown}, and {option} is {allowed}"))
        if skipped:
            message = f"{option} is not checked for {', '.join(skipped)}: a driver compiles that"
            found.append(Diagnostic("warning", message))
    return found


def _kernel(row: Row) -> str:
    return f"{row['kernel']} of {program_label(row)}"


def _hint(row: Row, figure: str) -> str:
    with_reports = (backend for backend in CATALOGUE.backends.values() if backend.report_stages)
    targets = {target.name for backend in with_reports for target in backend.targets()}
    if figure == "spills" and row["target"] in targets:
        return f"; a {row['kind']} does not record them, so analyse the source"
    return "; leave the target out with -t"
