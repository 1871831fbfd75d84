"""Plain output for commands that list things. Rich would double their start-up time."""

import sys
from collections.abc import Iterable, Sequence

import click

from clkiln.text import printable


def print_json(value: object) -> None:
    import json

    json.dump(value, sys.stdout, indent=2)
    print()


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> None:
    lines = [[printable(str(cell)) for cell in row] for row in (header, *rows) if row]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        text = "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True))
        click.secho(indent + text.rstrip(), bold=bool(header) and number == 0)


def say(message: str) -> None:
    """Beside an application's own output."""
    click.echo(f"clkiln: {message}", err=True)
