"""Create all of darktable's and hashcat's kernels from clkiln's images, and run some."""

from argparse import Namespace
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial

from conformance import corpus
from conformance.command import Command, build_sources, built_targets, chosen, run_checks, summarize
from conformance.real_kernels.verdict import check


def build(arguments: Namespace) -> int:
    sources = [
        replace(source, name=f"{project.__name__}/{source.name}")
        for project in (corpus.darktable, corpus.hashcat)
        for source in project()
    ]
    return build_sources(arguments, sources)


def run(arguments: Namespace) -> int:
    checks = {
        (name, target): partial(check, arguments.folder, name, target, arguments.platform)
        for name in chosen(arguments, arguments.folder.names())
        for target in built_targets(arguments)
    }
    results = run_checks(arguments, checks)
    totals = defaultdict(Counter)
    for (name, target), outcome in results.items():
        totals[name.partition("/")[0], target].update(outcome.figures or {})
    for (project, target), total in totals.items():
        print(
            f"{project} from {target}: {total['created']} kernels created; of those run, "
            f"{total['right']} right and {total['wrong']} wrong"
        )
    return summarize(results)


Command("conformance.real_kernels", __doc__, build, run).main()
