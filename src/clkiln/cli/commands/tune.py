from pathlib import Path

import click

from clkiln.cli.display import say


@click.command("tune")
@click.option(
    "--rounds", type=click.IntRange(1), default=5, show_default=True,
    help="How often each version runs on a copy of a launch. Its best time counts.",
)  # fmt: skip
@click.argument("project", type=click.Path(dir_okay=False, path_type=Path), metavar="PROJECT")
@click.argument("words", nargs=-1, required=True, metavar="-- COMMAND...")
def command(rounds: int, project: Path, words: tuple[str, ...]) -> int:
    """Time versions of an application's kernels on its device, and keep the winners in PROJECT."""
    from clkiln.interposer.specialising.tuning import tune

    if project.suffix.lower() != ".toml":
        raise click.UsageError("name a project file, such as DIR/clkiln.toml, and then a command")
    return tune(project, words, rounds, say)
