from pathlib import Path
from typing import BinaryIO

import click


@click.command("deobfuscate")
@click.argument("name_map", metavar="MAP", type=click.Path(path_type=Path))
@click.argument("log", type=click.File("rb"), default="-")
def command(name_map: Path, log: BinaryIO) -> None:
    """Put real names, files and lines back into a customer's build log.

    MAP is the file that `build --obfuscate` wrote with that very bundle. With no LOG, standard
    input is read.
    """
    from clkiln.obfuscation.names import NameMap

    names, data = NameMap.read(name_map), log.read()
    is_utf16 = data[:2] in (b"\xff\xfe", b"\xfe\xff")  # as PowerShell saves a redirection
    text = data.decode("utf-16", "replace") if is_utf16 else data.decode(errors="surrogateescape")
    click.echo(names.translate(text).encode(errors="surrogateescape"), nl=False)
