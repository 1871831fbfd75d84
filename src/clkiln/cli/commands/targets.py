import click

from clkiln.cli.display import json_option, print_json, print_table


@click.command("targets")
@click.argument("names", nargs=-1)
@json_option
def command(names: tuple[str, ...], as_json: bool) -> None:
    """List what clkiln compiles for.

    With NAMES, show what those targets, groups or products stand for.
    """
    from clkiln.backends.registry import CATALOGUE
    from clkiln.compiler.options import Options

    chosen = [choice.target for choice in CATALOGUE.choose(names, Options())]
    targets = chosen if names else CATALOGUE.targets()
    if as_json:
        fields = ("name", "backend", "description", "groups", "products")
        print_json({"targets": [{key: getattr(t, key) for key in fields} for t in targets]})
        return
    rows = [(t.name, ",".join(t.groups), t.description, ", ".join(t.products)) for t in targets]
    print_table(("target", "groups", "description", "products"), rows)
    if not names:
        click.echo("\ncpu stands for this machine's level. The default is amd,nvidia,spirv.")
