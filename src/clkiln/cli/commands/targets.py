import click

from clkiln.cli.display import print_json, print_table
from clkiln.cli.options import json_option


@click.command("targets")
@click.argument("names", nargs=-1)
@click.option("--offline-devices", is_flag=True, help="device:all includes AMD's virtual devices.")
@json_option
def command(names: tuple[str, ...], offline_devices: bool, as_json: bool) -> None:
    """List what clkiln compiles for.

    With NAMES, show what those targets, groups or products stand for.
    """
    from clkiln.backends.registry import CATALOGUE
    from clkiln.compiler.options import Options

    options = Options()
    if offline_devices:
        names = names or ("device:all",)
        options = Options(backend=(("--offline-devices", ""),))
    chosen = [choice.target for choice in CATALOGUE.choose(names, options)]
    targets = chosen if names else CATALOGUE.targets()
    if as_json:
        fields = ("name", "backend", "description", "groups", "products")
        print_json({"targets": [{key: getattr(t, key) for key in fields} for t in targets]})
        return
    rows = [(t.name, ",".join(t.groups), t.description, ", ".join(t.products)) for t in targets]
    print_table(("target", "groups", "description", "products"), rows)
    if not names:
        default = ",".join(CATALOGUE.default_targets)
        click.echo(f"\ncpu stands for this machine's level. The default is {default}.")
        click.echo("device:N is an installed driver's device; `targets device:all` lists them.")
