"""Limits on figures, for a CI run to fail on."""

from collections.abc import Mapping, Sequence

from clkiln.analysis.report import Row, figure_text, program_label
from clkiln.backends.registry import CATALOGUE
from clkiln.compiler.diagnostics import Diagnostic


def judge(rows: Sequence[Row], budgets: Mapping[str, tuple[str, float]]) -> list[Diagnostic]:
    """`budgets` has the option's name and the limit for each figure. Occupancy's is a minimum.

    An unknown figure fails. Only IL, whose figures a driver settles later, gets a warning instead,
    and only when some machine code of the same kernel was checked.
    """
    found = []
    for figure, (option, limit) in budgets.items():
        checked = {_kernel(row) for row in rows if row[figure] is not None}
        words, skipped = figure.replace("_", " "), dict[str, None]()
        for row in rows:
            what, value = f"{_kernel(row)} on {row['target']}", row[figure]
            if value is None and not row["machine_code"] and _kernel(row) in checked:
                skipped[row["target"]] = None
            elif value is None:
                message = (
                    f"{what}: {words} unknown, so {option} cannot be checked{_hint(row, figure)}"
                )
                found.append(Diagnostic("error", message))
            elif value < limit if figure == "occupancy" else value > limit:
                shown, allowed = figure_text(figure, value), figure_text(figure, limit)
                found.append(
                    Diagnostic("error", f"{what}: {words} {shown}, and {option} is {allowed}")
                )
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
