"""The table of kernel by target, as rows of plain data. This is the layout of `analyze --json`."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from clkiln.analysis.subject import Subject
from clkiln.text import with_variant

FORMAT = 1
Row = dict[str, Any]

IDENTITY = ("program", "variant", "kernel", "target")
# The figures that budgets and baselines compare.
FIGURES = (
    "registers",
    "scalar_registers",
    "spills",
    "private_memory",
    "local_memory",
    "code_size",
    "instructions",
    "occupancy",
)


def rows_of(
    subject: Subject,
    work_group_size: int | None = None,
    mix: bool = True,
    local_memory: int = 0,
    wanted: Callable[[str], bool] = lambda kernel: True,
) -> list[Row]:
    """One row for each kernel. `local_memory` is what `local` pointer arguments add."""
    resources = {name: own for name, own in subject.resources.items() if wanted(name)}
    listed = mix and resources and subject.has_listing()
    listing = subject.listing(lines=False) if listed else None
    rows = []
    for kernel, own in resources.items():
        if listing and kernel not in listing.functions and own.code_size is None:
            continue  # a bundle's kernel table also has those that only other targets define
        counts = listing.mix(kernel) if listing and kernel in listing.functions else None
        added = local_memory if subject.takes_local_memory(kernel) else 0
        found, figures = subject.occupancy(kernel, work_group_size, added), asdict(own)
        details = figures.pop("details")
        rows.append(
            {
                "program": subject.program,
                "variant": subject.variant,
                "kernel": kernel,
                "target": subject.target,
                "kind": subject.kind,
                "machine_code": subject.is_machine_code,
                **figures,
                "instructions": sum(counts.values()) if counts else None,
                "work_group_size": found and found.work_group_size,
                "occupancy": found and found.fraction,
                "resident_groups": found and found.groups,
                "limited_by": found and list(found.limited_by),
                "mix": counts,
                "details": details,
            }
        )
    return rows


def identity(row: Row) -> tuple[str, ...]:
    return tuple(row[name] for name in IDENTITY)


def program_label(row: Row) -> str:
    return with_variant(row["program"], row["variant"])


def figure_text(name: str, value: float | None) -> str:
    if value is None:
        return "?"
    return f"{round(value * 100, 1):g}%" if name == "occupancy" else str(value)
