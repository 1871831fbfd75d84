from typing import Any

import click

from clkiln.cli.compiling import CompilingCommand, compile_options, target_option
from clkiln.cli.display import json_option


@click.command("build", cls=CompilingCommand)
@click.argument("files", nargs=-1)
@click.option("-o", "--output", metavar="OUT.clbin", help="[the program's name]")
@target_option
@click.option("--join", is_flag=True, help="Make the files one program, in order.")
@click.option("--link", "links", multiple=True, metavar="[TARGET=]FILE", help="Link its functions.")
@click.option("--emit", multiple=True, metavar="STAGE,...", help="Also write these, such as asm.")
@click.option("--emit-dir", metavar="DIR", help="[beside the output]")
@click.option("-MD", "write_depfile", is_flag=True, help="Write a dependency file for Make.")
@click.option("-MF", "depfile", metavar="FILE", help="Its name. [OUT.d]")
@click.option("--strip", is_flag=True, help="Leave no names but the kernels'.")
@click.option("--no-il", is_flag=True, help="Ship machine code alone.")
@click.option("--embed-source", is_flag=True, help="Ship the source, as the last resort.")
@click.option("--obfuscate", is_flag=True, help="Make the embedded source unreadable, and strip.")
@click.option("--map", metavar="FILE", help="For `clkiln deobfuscate`. [OUT.map.json]")
@click.option("--keep-name", "keep_names", multiple=True, metavar="NAME,...", help="Leave as is.")
@click.option("--compress", is_flag=True, help="Compress each image with zstd.")
@click.option("--encrypt", metavar="KEYFILE", help="Encrypt each image. Also takes env:NAME.")
@click.option("--sign", metavar="KEYFILE", help="Sign the images. Also takes env:NAME.")
@click.option("-k", "--keep-going", is_flag=True, help="Report every failing job.")
@click.option("--scheduler", metavar="ADDRESS", help="Run the jobs on a Dask cluster.")
@click.option("--dry-run", is_flag=True, help="List the jobs and build nothing.")
@click.option("--explain", is_flag=True, help="Say why each compiled job missed the cache.")
@json_option
@compile_options
def command(**given: Any) -> None:
    """Compile kernels into one .clbin file.

    Each FILE is a program, named by its stem. With no FILE, clkiln.toml is read. The default
    targets are amd,nvidia,spirv.
    """
    from clkiln.cli.building import run

    run(given)
