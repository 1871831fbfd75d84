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
    from clkiln import api
    from clkiln.backends import device_info
    from clkiln.bundle.files import write_whole
    from clkiln.compiler.errors import UsageError
    from clkiln.compiler.overwrite import Output, refuse_overwrite, stage_content
    from clkiln.compiler.program import ProgramSpec
    from clkiln.compiler.settings import Settings

    settings = Settings()
    device = device_info.read(settings.reader, device_file)
    if mode == "spir-v":
        target, options = "spirv", (*device_info.spirv_options(device), *options)
    program = ProgramSpec(
        "program", (source,), options, (target or device_info.target_for(device),)
    )
    with api.compile_programs([program], settings) as compilation:
        image, *others = (one for one in compilation.programs[0].results if one.requested)
        if others:
            raise UsageError(f"--target takes one target, and {target} stands for several")
        inputs = {
            "an input of this build (a source file)": compilation.files,
            "an input of this build (the device's description)": [device_file],
        }
        refuse_overwrite([Output(output, "the output image", stage_content(image.read()))], inputs)
        write_whole(output, image.read())
    for diagnostic in compilation.diagnostics:
        click.echo(diagnostic, err=True)


def main() -> None:
    run(command, "cl_offline_compiler")
