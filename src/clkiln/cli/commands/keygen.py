from pathlib import Path

import click


@click.command("keygen")
@click.argument("keyfile", type=click.Path(path_type=Path))
@click.option("--sign", is_flag=True, help="Make a signing key, and its public key in KEYFILE.pub.")
def command(keyfile: Path, sign: bool) -> None:
    """Make a key for `build --encrypt`, or a pair for `build --sign`.

    Only you can read a secret key's file, except on Windows, where it takes its folder's
    permissions. An existing file is never replaced.
    """
    from clkiln.bundle import keys

    key = keys.generate_key()
    if sign:
        public = Path(f"{keyfile}.pub")
        keys.write_keys((keyfile, key, keys.SIGNING), (public, keys.public_key(key), keys.PUBLIC))
        click.echo(f"{keyfile}: signing key, to keep secret\n{public}: public key, to ship")
    else:
        keys.write_keys((keyfile, key, keys.ENCRYPTION))
        click.echo(f"{keyfile}: encryption key with id {keys.key_id(key).hex()}")
