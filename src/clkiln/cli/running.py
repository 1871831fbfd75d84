"""What `clkiln run` does with its options, and what it prints."""

import io
import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from clkiln.bundle.files import naming_write_errors, write_whole
from clkiln.cli.compiling import settings_from
from clkiln.cli.display import print_json, printable
from clkiln.cli.launching import invocation_from
from clkiln.compiler.catalogue import split_names
from clkiln.compiler.overwrite import Output, refuse_overwrite
from clkiln.inputs import Input
from clkiln.launch import runner
from clkiln.launch.arguments import Array
from clkiln.launch.comparison import Difference, differences
from clkiln.launch.isolation import with_some_driver
from clkiln.launch.outputs import output_lines


def run(given: dict[str, Any]) -> int:
    invocation = invocation_from(given["kernel"], given)
    subjects = [
        Input(
            given["path"],
            lambda: settings_from(dict(given)),
            tuple(split_names(given["targets"])),
            *(given[name] for name in ("options", "links", "program", "variant", "key")),
        )
    ]
    if given["compare"]:
        subjects.append(replace(subjects[0], path=given["compare"], links=()))
    repeats = given["repeat"] if given["timed"] or given["compare"] else 0
    runs = with_some_driver(lambda: runner.run(subjects, invocation, given["device"], repeats))
    found = differences(runs[0].outputs, runs[-1].outputs, given["tolerance"])
    if given["save"]:
        arrays = [text[1:] for text in invocation.arguments if text.startswith("@")]
        inputs = {
            "an input of this run (--arg)": arrays,
            "an input of this run": [given["path"], given["compare"], *given["links"]],
            "the encryption key": [given["key"]],
        }
        _save(runs[0].outputs, Path(given["save"]), inputs)
    if given["as_json"]:
        print_json(_as_json(runs, found))
    elif repeats:
        _print_times(runs, found)
    else:
        _print_outputs(runs[0])
    return 1 if found else 0


def _save(outputs: dict[str, Array], folder: Path, inputs: dict[str, list[str]]) -> None:
    files = {
        Output(folder / f"{name.replace('/', '-')}.npy", f"the saved output {name}"): data
        for name, data in outputs.items()
    }
    refuse_overwrite(files, inputs)
    with naming_write_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
    for file, data in files.items():
        np.save(content := io.BytesIO(), data)
        write_whole(file.path, content.getvalue())


def _print_outputs(result: runner.Run) -> None:
    click.echo(printable(f"{result.target} on {result.device}"), err=True)
    for line in output_lines(result.outputs, "; --save writes all"):
        click.echo(printable(line))


def _speedup(runs: list[runner.Run]) -> float | None:
    ours, theirs = runs[0].seconds, runs[-1].seconds
    return theirs / ours if ours and theirs else None


def _print_times(runs: list[runner.Run], found: list[Difference]) -> None:
    click.echo(printable(runs[0].device))
    for one in runs:
        click.echo(printable(f"{one.path} ({one.target}): {(one.seconds or 0) * 1e3:.4g} ms"))
    if len(runs) == 1:
        return
    if speedup := _speedup(runs):
        click.echo(f"{runs[0].path} is {speedup:.2f} times as fast as {runs[1].path}")
    for difference in found:
        click.echo(
            f"{printable(difference.output)}: {difference.count} values differ; the first is at "
            f"{difference.index}, {' against '.join(difference.values)}"
        )
    if not found:
        click.echo("the outputs match" if runs[0].outputs else "there is no output to compare")


def _as_json(runs: list[runner.Run], found: list[Difference]) -> dict[str, Any]:
    first = runs[0]
    report: dict[str, Any] = {"device": first.device, "target": first.target}
    report["outputs"] = {name: _plain(data.tolist()) for name, data in first.outputs.items()}
    report["seconds"] = first.seconds
    if len(runs) > 1:
        report["compared"] = {
            "target": runs[1].target,
            "seconds": runs[1].seconds,
            "speedup": _speedup(runs),
            "differences": [asdict(difference) for difference in found],
        }
    return report


def _plain(value: object) -> object:
    """What JSON has no number for becomes text, such as "nan"."""
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    number = value.item() if isinstance(value, np.generic) else value
    is_plain = isinstance(number, int) or (isinstance(number, float) and math.isfinite(number))
    return number if is_plain else str(number)
