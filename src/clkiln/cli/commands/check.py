from pathlib import Path
from typing import Any

import click

from clkiln.cli.compiling import compile_options
from clkiln.cli.launching import ARGUMENT_HELP, KernelOrApplication, launch_from, launch_options
from clkiln.text import counted, printable

_HELP = f"""Find bad accesses, data races and barrier divergence, with oclgrind.

\b
  clkiln check k.cl KERNEL --global 64 --local 16 --arg 'int[64]'
  clkiln check -- ./app

Exits 1 on a finding.

{ARGUMENT_HELP}"""


@click.command("check", cls=KernelOrApplication, help=_HELP)
@click.argument("path", required=False)
@click.argument("kernel", required=False)
@launch_options
@compile_options
def command(**given: Any) -> int:
    from clkiln.debug import application
    from clkiln.debug.check import check_application, check_kernel, describe
    from clkiln.debug.errors import DebugError
    from clkiln.debug.findings import Log
    from clkiln.debug.oclgrind import MOST_OCCURRENCES
    from clkiln.debug.sources import Finder

    log, words = Log(), given["application"]
    finder = Finder([Path.cwd(), *application.folders(words or [given["path"]])])
    try:
        if words:
            checked, status = words[0], check_application(words, log)
        else:
            launch = check_kernel(*launch_from(given), log)
            size = ",".join(map(str, launch.local_size or ()))
            checked, status = f"{launch.kernel}, in work-groups of {size}", 0
    finally:
        for finding in log.findings.values():
            for line in describe(finding, finder):
                click.echo(printable(line.expandtabs(4)))
    if log.failures:
        raise DebugError(f"oclgrind cannot run this kernel: {log.failures[0]}")
    if status and not log.findings:
        raise DebugError(
            f"{checked} ended with status {status}, so the check may be incomplete. "
            "On oclgrind a bundle needs `-t spir` or --embed-source"
        )
    count = len(log.findings)
    rest = f" in the first {MOST_OCCURRENCES} faults" if log.cut_short else ""
    click.echo(
        printable(f"{checked}: {counted(count, 'finding') if count else 'no findings'}{rest}"),
        err=True,
    )
    return 1 if count else 0
