"""Loads an image through both loaders, and sets its kernels beside the runtime's own build."""

import tempfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyopencl as cl

import clkiln
from clkiln.runtime import driver
from conformance.corpus import Source
from conformance.isolation import Outcome, run_isolated
from conformance.runtimes import answers, c_loader
from conformance.runtimes.gpus import Gpu

# What one code generator may decide otherwise than another. Anything else must be the same.
_CHOSEN_BY_THE_COMPILER = ("private memory", "largest group", "group multiple")
_SECONDS = 600


def compare(gpu: Gpu, sources: Sequence[Source], jobs: int) -> dict[str, Outcome]:
    """Intel's images are built with the `ocloc` that is on PATH."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        library = c_loader.build(folder)
        sources = [replace(s, options=(*s.options, "-w", "-cl-kernel-arg-info")) for s in sources]
        bundles = [folder / f"{number}.clbin" for number in range(len(sources))]
        with ThreadPoolExecutor(jobs) as pool:
            refusals = list(pool.map(partial(_build, gpu.target), sources, bundles))
        checks = {
            source.name: partial(_check, gpu, source, bundle, refusal, library)
            for source, bundle, refusal in zip(sources, bundles, refusals, strict=True)
        }
        return dict(run_isolated(checks, jobs, _SECONDS, gpu.start))


def _build(target: str, source: Source, bundle: Path) -> str:
    try:
        clkiln.build(source.path, bundle, targets=target, options=source.options, jobs=1)
    except clkiln.BuildError as error:
        return str(error)
    return ""


def _check(gpu: Gpu, source: Source, bundle: Path, refusal: str, library: Path) -> Outcome:
    context, ask = gpu.open()[0], partial(answers.of_program, gpu)
    try:
        theirs = ask(gpu.program(source))
    except driver.DriverError:
        theirs = {}
    if refusal:
        return Outcome("fail", refusal) if theirs else Outcome("skip", "both compilers refuse it")
    ours = ask(clkiln.load(context, bundle, compile=False, cache=False))
    from_c = c_loader.load(library, context.int_ptr, bundle)
    if ours != ask(cl.Program.from_int_ptr(from_c, retain=False)):
        return Outcome("fail", "the two loaders' programs differ")
    if not theirs:
        return Outcome("pass", figures={"kernels": len(ours), "only ours builds": 1})
    if ours.keys() != theirs.keys():
        return Outcome("fail", f"only one has the kernels {sorted(ours.keys() ^ theirs.keys())}")
    differences = list(_differences(ours, theirs))
    faults = [text for query, text in differences if query not in _CHOSEN_BY_THE_COMPILER]
    figures = {"kernels": len(ours), **Counter(query for query, _ in differences)}
    detail = "; ".join(faults or [text for _, text in differences])
    return Outcome("fail" if faults else "pass", detail, figures)


def _differences(ours: answers.Answers, theirs: answers.Answers) -> Iterator[tuple[str, str]]:
    for kernel, answered in ours.items():
        for query, answer in answered.items():
            if answer != (wanted := theirs[kernel][query]):
                yield query, f"{kernel}: {query} is {answer}, and from source {wanted}"


def summary(outcomes: Collection[Outcome]) -> str:
    counts = Counter(outcome.verdict for outcome in outcomes)
    for outcome in outcomes:
        counts.update(outcome.figures)
    return ", ".join(f"{name} {count}" for name, count in counts.items())
