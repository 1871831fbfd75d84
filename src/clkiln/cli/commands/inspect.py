from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from clkiln.cli.display import print_json, print_table
from clkiln.cli.options import json_option
from clkiln.text import printable

if TYPE_CHECKING:
    from clkiln.bundle.reader import Program


@click.command("inspect")
@click.argument("bundle")
@json_option
def command(bundle: str, as_json: bool) -> None:
    """Show a bundle's programs, kernels and images, and check its integrity."""
    from clkiln.bundle.reader import Bundle

    with Bundle.open(bundle) as opened:
        opened.check()
        if as_json:
            origin = {"written_by": opened.written_by or None, "id": opened.id or None}
            programs = list(map(_described, opened.programs))
            print_json({"format": opened.format, **origin, "programs": programs})
        else:
            for program in opened.programs:
                _print(program)
            if opened.id:
                click.echo(printable(f"id {opened.id}, written by clkiln {opened.written_by}"))


def _described(program: "Program") -> dict[str, Any]:
    images = (stored.image for stored in program.images)
    sizes = {image.target: image.sub_group_size for image in images if image.sub_group_size}
    return {
        "name": program.name,
        "variant": program.variant,
        "signed_by": [signature.public_key.hex() for signature in program.signatures],
        "kernels": [
            {
                key: value
                for key, value in asdict(kernel).items()
                if key not in ("attributes", "effects", "pointees")
            }
            | {"sub_group_sizes": sizes}
            for kernel in program.kernels
        ],
        "late_values": _late_values(program),
        "images": [
            {
                "target": stored.image.target,
                "kind": stored.image.kind,
                "size": stored.size,
                "stored_size": stored.stored_size,
                "compressed": stored.compressed,
                "encrypted": stored.encrypted,
                "build_options": stored.image.build_options,
                "sub_group_size": stored.image.sub_group_size or None,
            }
            for stored in program.images
        ],
    } | ({"versions": versions} if (versions := _versions(program)) else {})


def _versions(program: "Program") -> dict[str, list[str]]:
    """By target, the kernel of each specialised version."""
    from clkiln.bundle.versions import versions_of

    images = (stored.image for stored in program.every_image if stored.image.versions)
    return {image.target: [one.kernel for one in versions_of(image)] for image in images}


def _late_values(program: "Program") -> list[dict[str, str | None]]:
    """A default is text, since JSON has no NaN."""
    from clkiln.bundle import late

    found: dict[str, dict[str, str | None]] = {}
    for value in (value for stored in program.images for value in stored.image.late_values):
        has_default = value.default and value.type in late.TYPES
        default = str(late.decode(value.type, value.default)).lower() if has_default else None
        found[value.name] = {"name": value.name, "type": value.type, "default": default}
    return list(found.values())


def _print(program: "Program") -> None:
    from clkiln.compiler.kernels import signature

    click.secho(printable(f"{program}, signed" if program.signatures else str(program)), bold=True)
    for kernel in program.kernels:
        click.echo(printable(f"  kernel {signature(kernel)}"))
    for value in _late_values(program):
        default = f" = {value['default']}" if value["default"] else ""
        click.echo(printable(f"  late {value['type']} {value['name']}{default}"))
    rows = [
        (
            stored.image.target,
            stored.image.kind,
            f"{stored.size:>11,} bytes",
            f"sub-groups of {size}" if (size := stored.image.sub_group_size) else "",
            f"compressed to {stored.stored_size:,}" if stored.compressed else "",
            "encrypted" if stored.encrypted else "",
        )
        for stored in program.every_image
    ]
    print_table((), rows, indent="  ")
