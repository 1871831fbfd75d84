from functools import partial
from typing import Any

import click

from clkiln.cli.display import print_json, print_table
from clkiln.cli.options import json_option
from clkiln.text import printable, with_variant


@click.command("devices")
@click.argument("bundle", required=False)
@click.option("-p", "--program", help="Only this program of the bundle.")
@click.option("--save", metavar="FILE", help="Write one device's description, for `record --as`.")
@click.option(
    "-d", "--device", "wanted", help="Which one to save: a number, a type or part of a name."
)
@json_option
def command(
    bundle: str | None, program: str | None, save: str | None, wanted: str | None, as_json: bool
) -> None:
    """List the OpenCL devices, and which image of BUNDLE each gets."""
    from clkiln.launch.devices import describe_devices
    from clkiln.launch.isolation import with_some_driver

    if save:
        from clkiln.interposer.identity import save_description
        from clkiln.launch.devices import raw_answers

        name = save_description(
            save, lambda queries: with_some_driver(partial(raw_answers, wanted, queries))
        )
        click.echo(printable(f"{save}: {name}"))
        return
    if wanted:
        raise click.UsageError("--device goes with --save")
    devices = with_some_driver(partial(describe_devices, bundle, program))
    if as_json:
        print_json({"devices": devices})
    else:
        for device in devices:
            _print(device)


def _print(device: dict[str, Any]) -> None:
    click.secho(printable(f"device:{device['number']}  {device['name']}"), bold=True)
    features = [f"{device['address_bits']}-bit", f"{device['local_memory'] >> 10} KiB local memory"]
    if device["images"]:
        features.append("images")
    features += [name for name in ("fp64", "fp16") if f"cl_khr_{name}" in device["extensions"]]
    rows = [
        ("driver", f"{device['platform']} {device['driver']}"),
        ("supports", ", ".join(filter(None, [device["language"], *features]))),
        ("IL", " ".join(device["il"]) or "none"),
        ("targets", ", ".join(device["targets"])),
    ]
    print_table((), rows, indent="  ")
    for program in device.get("programs", ()):
        label = with_variant(program["name"], program["variant"])
        click.echo(printable(f"  {label} gets {program['chosen'] or 'no image'}"))
        verdicts = [(one["target"], _verdict(one, program["chosen"])) for one in program["images"]]
        print_table((), verdicts, indent="    ")


def _verdict(image: dict[str, Any], chosen: str) -> str:
    rank = "the first that fits" if image["target"] == chosen else "fits too, as a fallback"
    return image["reason"] or rank
