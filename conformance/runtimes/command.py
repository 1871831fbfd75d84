"""The command line of `conformance.amd` and `conformance.intel`."""

import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from dataclasses import replace

from conformance import corpus
from conformance.cases import case_sources
from conformance.command import positive
from conformance.corpus import Source
from conformance.piglit.block import Block
from conformance.runtimes import language, loading
from conformance.runtimes.gpus import Gpu
from conformance.runtimes.trees import RUNTIMES


def _piglit() -> list[Source]:
    files = corpus.piglit()
    return [replace(one, options=Block(one.path.read_text("latin-1")).options()) for one in files]


_CORPORA = {"cases": case_sources, "darktable": corpus.darktable, "piglit": _piglit}
_LANGUAGE = "language"


def main(name: str, description: str | None, targets: Mapping[str, Sequence[str]]) -> int:
    """`targets` has the GPUs that are tried by default, by runtime."""
    parser = ArgumentParser(f"python -m {name}", description=description)
    parser.add_argument("checks", nargs="+", choices=[*_CORPORA, _LANGUAGE])
    parser.add_argument("-r", "--runtime", action="append", choices=targets, help="default: all")
    parser.add_argument("-t", "--targets", help="with commas between")
    parser.add_argument("-k", dest="only", default="", help="only programs with this regex")
    parser.add_argument("-j", dest="jobs", type=positive, default=1, help="processes")
    parser.add_argument("-v", dest="verbose", action="store_true", help="every difference")
    arguments = parser.parse_args()
    failures = 0
    for runtime in map(RUNTIMES.get, arguments.runtime or targets):
        runtime.install()
        os.environ["PATH"] = runtime.environment()["PATH"]  # for its own ocloc
        for target in arguments.targets.split(",") if arguments.targets else targets[runtime.name]:
            gpu, title = Gpu(runtime.name, target), f"{runtime.name} {runtime.version}, {target}"
            if not gpu.ask(gpu.exists):
                print(f"{title}: the runtime does not know it")
                continue
            for check in arguments.checks:
                if check == _LANGUAGE:
                    failures += _compare_language(gpu, title, arguments)
                else:
                    failures += _load(gpu, f"{title}, {check}", _CORPORA[check](), arguments)
    return int(bool(failures))


def _load(gpu: Gpu, title: str, sources: list[Source], arguments: Namespace) -> int:
    chosen = [source for source in sources if re.search(arguments.only, source.name)]
    outcomes = loading.compare(gpu, chosen, arguments.jobs)
    for name, outcome in sorted(outcomes.items()):
        if outcome.failed or (arguments.verbose and outcome.detail):
            print(f"  {outcome.verdict}: {name}: {outcome.detail[:400]}")
    print(f"{title}: {loading.summary(outcomes.values())}", flush=True)
    return sum(outcome.failed for outcome in outcomes.values())


def _compare_language(gpu: Gpu, title: str, arguments: Namespace) -> int:
    failures = 0
    for standard in language.STANDARDS:
        if (found := language.differences(gpu, standard)) is None:
            print(f"{title}, {standard}: the runtime does not take it")
            continue
        unlisted = language.unlisted(gpu, found)
        for name, (ours, theirs) in (found if arguments.verbose else unlisted).items():
            print(f"  {name}: ours is {ours}, and the runtime's {theirs}")
        print(f"{title}, {standard}: {len(found)} macros differ, {len(unlisted)} unlisted")
        failures += len(unlisted)
    return failures
