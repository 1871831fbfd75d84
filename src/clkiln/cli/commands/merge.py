from contextlib import ExitStack
from pathlib import Path

import click

_FILE = click.Path(path_type=Path)


@click.command("merge")
@click.argument("bundles", nargs=-1, required=True, type=_FILE)
@click.option("-o", "--output", required=True, type=_FILE, help="May be one of the BUNDLES.")
@click.option("--sign", metavar="KEYFILE", help="Sign every image. Also takes env:NAME.")
def command(bundles: tuple[Path, ...], output: Path, sign: str | None) -> None:
    """Unite bundles into one.

    Encrypted images and signatures carry over, with no key. Two different images for one target of
    one program are refused.
    """
    from clkiln.bundle.combine import lack_common_signer, merge
    from clkiln.bundle.keys import read_signing_key
    from clkiln.bundle.reader import Bundle
    from clkiln.overwrite import Content, Output, refuse_overwrite

    merged = Output(output, "the output bundle", Content.BUNDLE)
    refuse_overwrite([merged], {"the signing key": [sign]})
    signing_key = None if sign is None else read_signing_key(sign)
    with ExitStack() as stack:
        opened = [stack.enter_context(Bundle.open(path)) for path in bundles]
        merge(opened, output, signing_key=signing_key)
        if sign is None and lack_common_signer(opened):
            click.echo("warning: no one key has signed all the images; --sign does that", err=True)
