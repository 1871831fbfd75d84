from functools import partial
from typing import Any

import click

from clkiln.cli.display import print_json, print_table
from clkiln.cli.options import json_option
from clkiln.text import printable, with_variant


@click.command("devices")
@click.argument("bundle", required=False)
@click.option("-p", "--program", help="Only this program of the bundle.")
@json_option
def command(bundle: str | None, program: str | None, as_json: bool) -> None:
    """List the OpenCL devices, and which image of BUNDLE each gets."""
    from clkiln.launch.devices import describe_devices
    from clkiln.launch.isolation import with_some_driver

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
