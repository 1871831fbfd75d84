"""Run piglit's OpenCL files from clkiln's images, beside the driver's own compiler."""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path

from conformance import corpus
from conformance.command import Command, build_sources, built_targets, chosen, run_checks, summarize
from conformance.devices import describe, find_device
from conformance.folder import SOURCE
from conformance.piglit.baseline import compare, read_baseline
from conformance.piglit.block import Block
from conformance.piglit.verdict import check


def build(arguments: Namespace) -> int:
    sources = [
        replace(source, options=Block(source.path.read_text("latin-1")).options())
        for source in corpus.piglit()
    ]
    build_sources(arguments, sources)
    return 0  # some files are for other vendors: `run` decides whether a failure counts


def run(arguments: Namespace) -> int:
    names = chosen(arguments, arguments.folder.names())
    known = {}
    if arguments.baseline:
        known = read_baseline(arguments.baseline, names, describe(find_device(arguments.platform)))
    checks = {
        (name, target): partial(check, arguments.folder, name, target, arguments.platform)
        for name in names
        for target in (SOURCE, *built_targets(arguments))
        if (name, target) not in known
    }
    results = known | run_checks(arguments, checks)
    summarize(results)
    return compare(results)


command = Command("conformance.piglit", __doc__, build, run)
command.run.add_argument(
    "--baseline",
    type=Path,
    help="take the verdicts from source from earlier results or a .tsv, and do not run them again",
)
command.main()
