import time
from pathlib import Path

import click

from clkiln.cli.display import print_json, print_table
from clkiln.cli.options import json_option

_FILE = click.Path(dir_okay=False, path_type=Path)
_EXISTING = click.Path(exists=True, dir_okay=False, path_type=Path)


def _remember(context: click.Context, _: click.Parameter, path: Path | None) -> Path:
    """--db may stand before a subcommand or after it."""
    context.meta["db"] = path or context.meta.get("db", Path("licences.db"))
    return Path(context.meta["db"])


_database = click.option("--db", type=_FILE, callback=_remember, help="[licences.db]")


@click.group("serve", invoke_without_command=True)
@_database
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(0, 65535), default=8470, show_default=True)
@click.option("--tls-cert", type=_EXISTING, help="A certificate chain, in PEM.")
@click.option("--tls-key", type=_EXISTING, help="Its private key, unless it is in that file.")
@click.option(
    "--rate", type=click.IntRange(1), default=1200, show_default=True,
    help="Requests a minute for each token.",
)  # fmt: skip
@click.option("--log", type=_FILE, help="Add requests to this file. [standard error]")
def command(
    db: Path,
    host: str,
    port: int,
    tls_cert: Path | None,
    tls_key: Path | None,
    rate: int,
    log: Path | None,
) -> None:
    """Run the licence service, which gives keys and images to the holders of tokens.

    The commands below change its database, and take effect at once on a running service.
    """
    if click.get_current_context().invoked_subcommand:
        return
    from clkiln.runtime.web import is_loopback
    from clkiln.service.server import serve

    if tls_key and not tls_cert:
        raise click.UsageError("--tls-key goes with --tls-cert")
    if not tls_cert and not is_loopback(host):
        warning = "without --tls-cert, tokens and keys cross the network in the clear"
        click.echo(f"warning: {warning}", err=True)
    address, tls = (host, port), (tls_cert, tls_key)
    serve(db, address, tls, rate, log, lambda url: click.echo(f"serving at {url}"))


@command.command("add")
@click.argument("bundle", type=_FILE)
@click.option("--name", help="What clients ask for. [the file's stem]")
@click.option("--key", "key_files", multiple=True, metavar="KEYFILE", help="Also takes env:NAME.")
@click.option("--replace", is_flag=True, help="Update a bundle; its tokens stay valid.")
@_database
def add(
    bundle: Path, name: str | None, key_files: tuple[str, ...], replace: bool, db: Path
) -> None:
    """Copy a bundle and its key into the database."""
    from clkiln.bundle.keys import read_key
    from clkiln.service.database import open_database

    keys = [read_key(file) for file in key_files]
    with open_database(db, create=True) as database:
        database.add_bundle(name or bundle.stem, bundle, keys, replace=replace)
    click.echo(f"added '{name or bundle.stem}'")


@command.command("remove")
@click.argument("name")
@_database
def remove(name: str, db: Path) -> None:
    """Delete a bundle and its keys, and take it from every token."""
    from clkiln.service.database import open_database

    with open_database(db) as database:
        database.remove_bundle(name)
    click.echo(f"removed '{name}'")


@command.command("issue")
@click.argument("bundles", nargs=-1, required=True, metavar="NAME...")
@click.option("--expires", required=True, metavar="WHEN", help="Such as 12h, 30d or 2031-01-01.")
@click.option("--label", default="", help="Whom it is for.")
@_database
@json_option
def issue(bundles: tuple[str, ...], expires: str, label: str, db: Path, as_json: bool) -> None:
    """Print a new token for these bundles. It cannot be shown again."""
    from clkiln.service.database import open_database
    from clkiln.service.times import parse_expiry, time_text

    try:
        moment = parse_expiry(expires)
    except (ValueError, OverflowError):
        raise click.UsageError("--expires takes a date, or a number and s, h, d, w or y") from None
    if moment < int(time.time()):
        raise click.UsageError(f"--expires {expires} is in the past")
    with open_database(db) as database:
        token_id, token = database.issue(bundles, moment, label)
    if as_json:
        print_json({"id": token_id, "token": token, "expires": time_text(moment)})
    else:
        click.echo(f"token {token_id} expires at {time_text(moment)}", err=True)
        click.echo(token)


@command.command("revoke")
@click.argument("tokens", nargs=-1, required=True, metavar="ID...")
@_database
def revoke(tokens: tuple[str, ...], db: Path) -> None:
    """Refuse these tokens from now on."""
    from clkiln.service.database import open_database

    with open_database(db) as database:
        click.echo(f"revoked {', '.join(database.revoke(tokens))}")


@command.command("list")
@_database
@json_option
def list_all(db: Path, as_json: bool) -> None:
    """Show the bundles and the tokens."""
    from clkiln.service.database import open_database
    from clkiln.service.times import time_text

    with open_database(db) as database:
        bundles = [(b.name, b.size, time_text(b.added)) for b in database.bundles()]
        tokens = [
            (t.id, t.state, time_text(t.issued), time_text(t.expires), t.bundles, t.label)
            for t in database.tokens()
        ]
    bundle_columns = ("name", "size", "added")
    token_columns = ("id", "state", "issued", "expires", "bundles", "label")
    if as_json:
        print_json(
            {
                "bundles": [dict(zip(bundle_columns, row, strict=True)) for row in bundles],
                "tokens": [dict(zip(token_columns, row, strict=True)) for row in tokens],
            }
        )
        return
    print_table(bundle_columns, bundles)
    click.echo()
    print_table(token_columns, [(*row[:4], ",".join(row[4]), row[5]) for row in tokens])
