"""Builds the versions of a compilation's kernels, and decides which of them a bundle gets."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from clkiln.bundle.model import Image
from clkiln.bundle.versions import Version, pack_versions
from clkiln.compiler import diagnostics
from clkiln.compiler.backend import Measurements, working_on
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.errors import BuildError, suggestion
from clkiln.compiler.facts import Facts
from clkiln.compiler.ir.versions.traits import Traits
from clkiln.compiler.job import SOURCE, Job
from clkiln.compiler.options import Options
from clkiln.compiler.request.catalogue import Catalogue
from clkiln.compiler.request.plan import Item, Planned
from clkiln.compiler.request.settings import Settings
from clkiln.compiler.resources import Measured, occupancy
from clkiln.compiler.run import cache
from clkiln.compiler.run.outcome import Compilation, Compiled, CompiledProgram
from clkiln.compiler.run.schedule import Runner
from clkiln.compiler.run.spool import Spool
from clkiln.compiler.target import Target
from clkiln.compiler.versions import FINDINGS, Findings

_USUAL_GROUP = 256
# A version that nobody has timed must fill this much of a GPU, or else of what its kernel fills.
_ENOUGH_OCCUPANCY, _LEAST_OCCUPANCY = 0.5, 0.7


@contextlib.contextmanager
def with_versions(
    compilation: Compilation, catalogue: Catalogue, settings: Settings
) -> Iterator[None]:
    """Sets each program's `versions`, which can be read inside the block."""
    programs = [one for one in compilation.programs if one.planned.program.launches]
    notes: list[dict[str, list[Diagnostic]]]
    notes = [{item.target.name: [] for item in one.planned.items} for one in programs]
    plans = [_plan(*pair, catalogue) for pair in zip(programs, notes, strict=True)]
    _refuse_unknown_kernels(programs)
    with _built(plans, catalogue, settings) as finished:
        for general, built, said in zip(programs, finished, notes, strict=True):
            judge = _Judge(general, catalogue, settings)
            each = (judge.kept(item, built, said[item.target.name]) for item in built.planned.items)
            kept = list(filter(None, each))
            built.planned = replace(built.planned, items=tuple(item for item, _ in kept))
            built.results = tuple(result for _, result in kept)
            general.versions = built
            compilation.diagnostics += diagnostics.merge(said)
        yield


def traits_of(
    asked: Sequence[tuple[Planned, str]], catalogue: Catalogue, settings: Settings
) -> list[dict[str, Traits]]:
    """Of each program's kernels, for that target or else another. Empty where none has versions."""

    def asking(planned: Planned, target: str) -> Planned:
        items = sorted(planned.items, key=lambda item: item.target.name != target)
        items = [item for item in items if not _obstacle(item)][:1]
        return replace(planned, items=tuple(_with_facts(item, (Facts(""),)) for item in items))

    with _built([asking(*pair) for pair in asked], catalogue, settings) as finished:
        outcomes = (next(iter(program.outcomes.values()), None) for program in finished)
        return [_findings(one).traits if isinstance(one, Compiled) else {} for one in outcomes]


@contextlib.contextmanager
def _built(
    plans: Sequence[Planned], catalogue: Catalogue, settings: Settings
) -> Iterator[list[CompiledProgram]]:
    store = cache.job_store() if settings.cache else None
    with contextlib.closing(Spool(settings.spool_folder)) as spool:
        yield Runner(catalogue, settings, plans, spool, store).run()


def _findings(result: Compiled) -> Findings:
    return Findings.decode(result.read(FINDINGS))


def _with_facts(item: Item, launches: tuple[Facts, ...]) -> Item:
    return replace(item, options=replace(item.options, launches=launches), may_fail=True)


def _note(program: CompiledProgram, message: str) -> Diagnostic:
    return Diagnostic("note", f"{program.planned.program.label}: {message}")


def _plan(
    program: CompiledProgram, notes: dict[str, list[Diagnostic]], catalogue: Catalogue
) -> Planned:
    spec, items = program.planned.program, []
    built = {result.target.name for result in program.results}
    for item in (item for item in program.planned.items if item.target.name in built):
        tables = tables_for(spec.launches, item.target, catalogue)
        if tables and (cause := _obstacle(item)):
            notes[item.target.name].append(_note(program, f"no versions, as {cause}"))
        elif tables:
            items.append(_with_facts(item, tables))
    renamed = replace(spec, name=f"{spec.name}-versions")
    return replace(program.planned, program=renamed, items=tuple(items))


def tables_for(tables: Sequence[Facts], target: Target, catalogue: Catalogue) -> tuple[Facts, ...]:
    """For each kernel those tuned on this target, or else on one of its vendor's, or the others."""

    def rank(tuned_on: str) -> int:
        if not tuned_on or tuned_on == target.name:
            return 2 * bool(tuned_on)
        found = catalogue.find(tuned_on, Options())
        return 1 if any(one.backend == target.backend for one in found) else -1

    best: dict[str, str] = {}
    for one in tables:
        best[one.kernel] = max(best.get(one.kernel, ""), one.tuned_on, key=rank)
    return tuple(one for one in tables if one.tuned_on == best[one.kernel] and not one.is_empty)


def _obstacle(item: Item) -> str:
    if item.target.profile.read_by_driver:
        return "an installed driver compiles it"
    if any(origin.stage != SOURCE for origin in (item.origin, *item.links)):
        return "not all of it is OpenCL C"
    return "it is built for debugging" * (item.options.debug or not item.options.optimisation)


def _refuse_unknown_kernels(programs: Sequence[CompiledProgram]) -> None:
    """The top's tables are every program's, and a variant may lack a kernel."""
    known: dict[Facts, set[str]] = {}
    for program in programs:
        names = {kernel.name for kernel in program.kernels}
        for facts in program.planned.program.launches:
            known.setdefault(facts, set()).update(names)
    for facts, names in known.items():
        if facts.kernel not in names and not (facts.recorded or facts.tuned_on):
            hint = suggestion(facts.kernel, names)
            raise BuildError(f"there are launches for {facts.kernel!r}, but no such kernel{hint}")


class _Judge:
    def __init__(self, general: CompiledProgram, catalogue: Catalogue, settings: Settings) -> None:
        self._general, self._catalogue, self._settings = general, catalogue, settings

    def kept(
        self, item: Item, built: CompiledProgram, said: list[Diagnostic]
    ) -> tuple[Item, Compiled] | None:
        """The item with the facts that have become versions. A failure costs only those."""
        result = built.outcomes[item.target.name]
        if isinstance(result, BuildError):
            cause = next(one for one in result.diagnostics if one.severity == "error").message
            note = _note(self._general, f"no versions, as they do not build: {cause}")
            said.append(replace(note, severity="warning"))
            return None
        general = next(one for one in self._general.results if one.target == result.target)
        before, after = (self._figures(one, item) for one in (general, result))
        versions = []
        for facts, found in zip(item.options.launches, _findings(result).tables, strict=True):
            version, cause = found.version, found.refusal
            if found.mistake:
                label = self._general.planned.program.label
                raise BuildError(f"in the launches of {facts.kernel} in {label}: {found.mistake}")
            is_untimed = facts.recorded and facts.tuned_on != item.target.name
            if version and is_untimed and version.name in after:
                figures = before[version.kernel], after[version.name]
                cause = _why_it_may_lose(facts, version, *figures)
                version = None if cause else version
            versions += [(facts, version)] if version else []
            if cause and not (is_untimed and facts.is_shaped):  # which is only an offer
                said.append(_note(self._general, f"{facts.kernel} lacks a version, as {cause}"))
        if not versions:
            return None
        table = pack_versions(version for _, version in versions)

        def marked(image: Image) -> Image:
            return replace(image, kind=f"{image.kind}-versions", versions=table)

        tailored = marked(result.tailored) if result.tailored else None
        item = _with_facts(item, tuple(facts for facts, _ in versions))
        return item, replace(result, image=marked(result.image), tailored=tailored)

    def _figures(self, result: Compiled, item: Item) -> Measurements:
        backend = self._catalogue.backend(result.target)
        if not any(facts.recorded for facts in item.options.launches):
            return {}
        inputs = {backend.image_stage: result.read()}
        job = Job(result.target, replace(item.options, launches=()), inputs, "image")
        with working_on(backend, job, self._settings.supervisor) as work:
            return backend.measure(work, result.read()) or {}


def _why_it_may_lose(facts: Facts, version: Version, general: Measured, own: Measured) -> str:
    if (own.resources.private_memory or 0) > (general.resources.private_memory or 0):
        return "one would need more private memory"
    if general.unit and own.unit and not facts.most_size:  # a small launch fills no GPU
        size = math.prod(version.group) or _USUAL_GROUP
        before = occupancy(general.unit, size).fraction
        after = occupancy(
            own.unit, math.prod(version.threads.group) if version.threads else size
        ).fraction
        if after < min(_ENOUGH_OCCUPANCY, _LEAST_OCCUPANCY * before):
            return "one would need far more registers"
    return ""
