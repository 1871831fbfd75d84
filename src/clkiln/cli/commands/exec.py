from pathlib import Path

import click

from clkiln.cli.display import say


@click.command("exec")
@click.option("--strict", is_flag=True, help="Fail a build that the bundle cannot answer.")
@click.option("--compile", "compiles", is_flag=True, help="Compile in the driver's place.")
@click.argument("words", nargs=-1, required=True, metavar="[BUNDLE] -- COMMAND...")
def command(strict: bool, compiles: bool, words: tuple[str, ...]) -> int:
    """Run an application, and answer its builds from a recording's bundle."""
    from clkiln.interposer import session

    if compiles and (strict or words[0].endswith(".clbin")):
        raise click.UsageError("--compile takes no bundle and no --strict")
    if compiles:
        return session.compile_for(words, say)
    if len(words) < 2:
        raise click.UsageError("name a bundle and a command, or use --compile")
    return session.answer_from(words[1:], Path(words[0]), strict, say)
