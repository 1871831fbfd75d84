"""`record --launches`: from what the library has seen to the tables in a recording."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from clkiln import api
from clkiln.backends.registry import CATALOGUE
from clkiln.compiler.facts import Facts
from clkiln.compiler.ir.versions.traits import Traits
from clkiln.compiler.request.settings import Settings
from clkiln.compiler.run import pipeline, versions
from clkiln.interposer.running import Ending, Say
from clkiln.interposer.specialising import launch_tables, shapes
from clkiln.interposer.specialising.sightings import (
    KernelOf,
    Sighting,
    facts_seen,
    in_common,
    sightings_in,
    tables_from,
)
from clkiln.text import counted, printable


def traits_of(project: api.Resolved, kernels: Collection[KernelOf]) -> dict[KernelOf, Traits]:
    """Of those that the project has, as the target on which each ran reads it."""
    wanted = {(one.program, one.target) for one in kernels}
    specs = [one for one in project.programs if one.name in {name for name, _ in wanted}]
    asked = [
        (planned, target)
        for planned in pipeline.plan(CATALOGUE, specs, project.settings)
        for name, target in sorted(wanted)
        if name == planned.program.name
    ]
    found = versions.traits_of(asked, CATALOGUE, project.settings)
    every = {
        KernelOf(planned.program.name, target, kernel): traits
        for (planned, target), by_kernel in zip(asked, found, strict=True)
        for kernel, traits in by_kernel.items()
    }
    return {one: every[one] for one in kernels if one in every}


def _tables(which: KernelOf, seen: Sighting, traits: Traits, earlier: list[Facts]) -> list[Facts]:
    """A shape for other sizes than this run's stays."""
    facts = facts_seen(which.kernel, seen, traits)
    facts = in_common(next((one for one in earlier if not one.is_shaped), facts), facts)
    shaped = [one for one in earlier if one.is_shaped and one.group == facts.group]
    if facts.group or seen.leaves_group_open:
        shaped += shapes.safe_for(facts, traits, seen.largest)
    return tables_from(facts, traits, list({one.sizes: one for one in shaped}.values()))


def keep(ending: Ending, file: Path, say: Say) -> None:
    """What earlier runs had in common must hold for this one too, or it is dropped."""
    seen = sightings_in(ending.of_kind("launches"))
    added: dict[str, dict[str, list[Facts]]] = {}
    if seen:
        project = api.resolve(api.Request((str(file),)), Settings())
        # A program that clkiln compiled for the application has another title, and the same id.
        names = {one.name.rpartition("-")[2]: one.name for one in project.programs}
        seen = {
            which._replace(program=names.get(which.program.rpartition("-")[2], which.program)): one
            for which, one in seen.items()
        }
        earlier = defaultdict(list)
        for program in project.programs:
            for facts in (one for one in program.launches if one.recorded):
                earlier[program.name, facts.kernel].append(facts)
        ours = launch_tables.unedited(file.read_bytes().decode())
        edited = {
            (program.name, facts.kernel)
            for program in project.programs
            for facts in program.launches
            if facts.recorded and (program.name, facts) not in ours
        }
        known = traits_of(project, seen)
        for which in seen:
            if which[::2] in edited:
                say(printable(f"the launches of {which.kernel} stay as they were edited"))
                continue
            if not (traits := known.get(which)) or traits.obstacle:
                cause = traits.obstacle if traits else "it is not built from optimised OpenCL C"
                say(printable(f"{which.kernel} can have no version, as {cause}"))
                continue
            earlier[which[::2]] = tables = _tables(which, seen[which], traits, earlier[which[::2]])
            added.setdefault(which.program, {})[which.kernel] = tables
        launch_tables.rewrite(
            file,
            lambda name, facts: facts.recorded and facts.kernel in added.get(name, ()),
            {name: [one for each in own.values() for one in each] for name, own in added.items()},
        )
    kernels = counted(sum(map(len, added.values())), "kernel")
    say(f"kept what the launches of {kernels} have in common")
