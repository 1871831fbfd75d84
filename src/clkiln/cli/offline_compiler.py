"""`cl_offline_compiler`, the program that Khronos's conformance suite calls."""

import click

from clkiln.cli.main import run


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--mode", type=click.Choice(["binary", "spir-v"]), required=True)
@click.option("--source", required=True, metavar="FILE", help="OpenCL C.")
@click.option("--output", required=True, metavar="FILE", help="The image, as the driver takes it.")
@click.option("--cl-device-info", "device_file", required=True, metavar="FILE")
@click.option("--target", help="For binary mode, where the device's name does not tell it.")
@click.argument("options", nargs=-1, metavar="[-- OPTIONS]")
def command(
    mode: str,
    source: str,
    output: str,
    device_file: str,
    target: str | None,
    options: tuple[str, ...],
) -> None:
    """Compile one file for the device that --cl-device-info describes.

    OPTIONS are those of clBuildProgram.
    """
    from clkiln.cts import compile_file

    for diagnostic in compile_file(source, output, device_file, mode, target, options):
        click.echo(diagnostic, err=True)


def main() -> None:
    run(command, "cl_offline_compiler")
