from typing import Any

import click

from clkiln.cli.display import json_option, print_json, print_table, printable


@click.command("devices")
@click.argument("bundle", required=False)
@click.option("-p", "--program", help="Only this program of the bundle.")
@json_option
def command(bundle: str | None, program: str | None, as_json: bool) -> None:
    """List the OpenCL devices, and which image of BUNDLE each gets."""
    from clkiln.launch.isolation import with_some_driver

    devices = with_some_driver(lambda: _survey(bundle, program))
    if as_json:
        print_json({"devices": devices})
    else:
        for device in devices:
            _print(device)


def _survey(bundle: str | None, name: str | None) -> list[dict[str, Any]]:
    from clkiln.bundle.reader import Bundle
    from clkiln.launch.devices import describe, describe_choice, installed_devices
    from clkiln.runtime.prepare import select

    if bundle is None:
        return [describe(one) for one in installed_devices()]
    with Bundle.open(bundle) as opened:
        programs = select(opened, name, None)
        return [
            {**describe(one), "programs": [describe_choice(one, each) for each in programs]}
            for one in installed_devices()
        ]


def _print(device: dict[str, Any]) -> None:
    click.secho(printable(f"device:{device['number']}  {device['name']}"), bold=True)
    features = [f"{device['address_bits']}-bit", f"{device['local_memory'] >> 10} KiB local memory"]
    features += ["images"] * device["images"]
    features += [name for name in ("fp64", "fp16") if f"cl_khr_{name}" in device["extensions"]]
    rows = [
        ("driver", f"{device['platform']} {device['driver']}"),
        ("supports", ", ".join([device["language"], *features])),
        ("IL", " ".join(device["il"]) or "none"),
        ("targets", ", ".join(device["targets"])),
    ]
    print_table((), rows, indent="  ")
    for program in device.get("programs", ()):
        label = ":".join(filter(None, (program["name"], program["variant"])))
        click.echo(printable(f"  {label} gets {program['chosen'] or 'no image'}"))
        verdicts = [
            (image["target"], image["reason"] or _rank(image["target"], program["chosen"]))
            for image in program["images"]
        ]
        print_table((), verdicts, indent="    ")


def _rank(target: str, chosen: str) -> str:
    return "the first that fits" if target == chosen else "fits too, as a fallback"
