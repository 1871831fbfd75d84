from typing import Any

import click

from clkiln.cli.examining import ExaminingCommand, subject_options
from clkiln.cli.launching import ARGUMENT_HELP

_HELP = f"""Find bad accesses, data races and barrier divergence, with oclgrind.

\b
  clkiln check k.cl KERNEL --global 64 --local 16 --arg 'int[64]'
  clkiln check -- ./app

Exits 1 on a finding.

{ARGUMENT_HELP}"""


@click.command("check", cls=ExaminingCommand, help=_HELP)
@subject_options
def command(**given: Any) -> int:
    from clkiln.cli.checking import check

    return check(given)
