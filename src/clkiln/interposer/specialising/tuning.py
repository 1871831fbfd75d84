"""`clkiln tune`: has versions race inside an application's launches, and keeps those that win.

The races are on copies of the memory, so the application computes what it always does.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from clkiln import api
from clkiln.backends.registry import CATALOGUE
from clkiln.bundle.errors import Error
from clkiln.compiler.facts import Facts, Group
from clkiln.compiler.ir.versions.traits import Traits
from clkiln.compiler.options import Options
from clkiln.compiler.request.settings import Settings
from clkiln.compiler.run import pipeline
from clkiln.interposer.running import Ending, Say, run
from clkiln.interposer.session import NO_CACHES
from clkiln.interposer.specialising import launch_tables, shapes, winners
from clkiln.interposer.specialising.launches import traits_of
from clkiln.interposer.specialising.sightings import (
    MODE,
    WATCH,
    KernelOf,
    Sighting,
    facts_seen,
    for_other_inputs,
    in_common,
    kernel_of,
    sightings_in,
    tables_from,
)
from clkiln.interposer.specialising.winners import Heat
from clkiln.text import counted, printable
from clkiln.toolchain.forks import scratch_folder

Candidates = dict[KernelOf, list[Facts]]
Ratios = dict[KernelOf, dict[Facts, float]]


class _Field(NamedTuple):
    """What is to be timed of one kernel."""

    plain: list[Facts]  # these stay in every race
    shaped: list[Facts]
    size: Group


def tune(file: Path, command: Sequence[str], rounds: int, say: Say) -> int:
    project = api.resolve(api.Request((str(file),)), Settings())
    ours = launch_tables.unedited(file.read_bytes().decode())
    with scratch_folder() as scratch:
        track = _Track(project, command, scratch, say)
        fields = _fields(project, ours, track)
        ratios = track.race({k: [*one.plain, *one.shaped] for k, one in fields.items()}, rounds)
        final = {which: _finalists(fields[which], own) for which, own in ratios.items()}
        ratios |= track.race(final, rounds)  # anew, since the best of many may only have been lucky
    kept = {which: winners.among(ratios.get(which, {})) for which in fields}
    for which, own in kept.items():
        outcome = "; ".join(f"{ratios[which][one]:.2f} {_described(one)}" for one in own)
        say(printable(f"{which.kernel} on {which.target}: {outcome or 'no version wins'}"))
    _write(file, project, ours, kept)
    count = counted(sum(map(len, kept.values())), "version")
    say(f"kept {count} in {file}, with times over the general kernel's; build it again")
    return 0


def _fields(
    project: api.Resolved, ours: set[tuple[str, Facts]], track: "_Track"
) -> dict[KernelOf, _Field]:
    """A person's tables, and those that a run of the application suggests."""
    track.build({})
    seen = sightings_in(track.run(WATCH).of_kind("launches"))
    if not seen:
        raise Error(f"{track.command[0]} launched no kernel of this project that clkiln could see")
    written = {program.name: program.launches for program in project.programs}
    fields = {}
    for which, traits in traits_of(project, seen).items():
        if not traits.obstacle:
            own = [one for one in written[which.program] if one.kernel == which.kernel]
            facts = facts_seen(which.kernel, seen[which], traits)
            earlier = (one for one in own if one.recorded and not one.is_shaped)
            facts = in_common(facts, next(earlier, facts)).in_code
            by_hand = [one for one in own if (which.program, one) not in ours]
            # An edit may have taken out a value that is to stay secret.
            if any(one.recorded or one.tuned_on for one in by_hand):
                facts = Facts(which.kernel)
            fields[which] = _field(facts, by_hand, traits, seen[which])
    return fields


def _field(facts: Facts, by_hand: list[Facts], traits: Traits, seen: Sighting) -> _Field:
    written = (replace(one, tuned_on="", recorded=False) for one in by_hand)
    plain = [one for one in (*written, *tables_from(facts, traits)) if not one.is_empty]
    shaped = []
    if facts.group or seen.leaves_group_open:
        shaped += shapes.first_to_try(facts, traits, seen.largest)
    if traits.ignores_group and seen.leaves_group_open:
        for group in shapes.groups_for(seen.divisors):
            shaped += (replace(one, choose_group=group) for one in (facts, Facts(facts.kernel)))
    return _Field(plain, shaped, seen.largest)


def _finalists(field: _Field, ratios: Mapping[Facts, float]) -> list[Facts]:
    """Nothing, if nothing has won."""
    if not (won := winners.among(ratios)):
        return []
    best = [replace(one, least_size=0, most_size=0) for one in won if one not in field.plain]
    variants = [other for one in best[:1] for other in shapes.near(one, field.size)]
    return [*field.plain, *best, *variants, *map(for_other_inputs, best)]


@dataclass
class _Track:
    project: api.Resolved
    command: Sequence[str]
    scratch: Path
    say: Say
    runs: int = 0

    def build(self, candidates: Candidates) -> Candidates:
        """Only for their targets, if there are any. Returns those that have become versions."""
        programs = []
        for program in self.project.programs:
            own = {which: each for which, each in candidates.items() if which[0] == program.name}
            tables = dict.fromkeys(
                replace(facts, tuned_on=which.target) for which in own for facts in own[which]
            )
            targets = tuple({which.target: None for which in candidates}) or program.targets
            programs.append(replace(program, launches=tuple(tables), targets=targets))
        request = replace(self.project.request, embed_source=False, obfuscate=False, encrypt=None)
        request = replace(request, map=None, keep_names=())
        build = replace(self.project, programs=programs, request=request, output=self._bundle)
        built: Candidates = {}
        for done in api.run_build(build).compilation.programs:
            for item in done.versions.planned.items if done.versions else ():
                for facts in item.options.launches:
                    which = KernelOf(done.planned.program.name, item.target.name, facts.kernel)
                    if which in candidates and facts.tuned_on == which.target:
                        built.setdefault(which, []).append(replace(facts, tuned_on=""))
        return built

    @property
    def _bundle(self) -> Path:
        return self.scratch / "tuned.clbin"

    def run(self, mode: str) -> Ending:
        self.runs += 1
        (folder := self.scratch / str(self.runs)).mkdir()
        settings = {"CLKILN_BUNDLE": str(self._bundle), MODE: mode, **NO_CACHES}
        ending = run(self.command, settings, folder, self.say)
        if ending.status:
            raise Error(f"{self.command[0]} ended with status {ending.status}; nothing was changed")
        return ending

    def race(self, candidates: Candidates, rounds: int) -> Ratios:
        if not any(candidates.values()) or not (built := self.build(candidates)):
            return {}
        self.say(f"timing {counted(sum(map(len, built.values())), 'version')}")
        heats = defaultdict(list)
        for which, words in map(kernel_of, self.run(str(rounds)).of_kind("race")):
            size, general, *times = map(int, words)
            taken = zip(built.get(which, ()), times, strict=False)
            heats[which].append(Heat(size, general, {facts: time for facts, time in taken if time}))
        return {which: winners.ratios_in(own) for which, own in heats.items()}


def _described(facts: Facts) -> str:
    group, items = ("x".join(map(str, one or ())) for one in (facts.choose_group, facts.items))
    parts = {
        "known values": facts.values,
        "distinct buffers": facts.distinct,
        f"a group of {group}": group,
        f"{items} items to a thread": items not in ("", "1x1x1"),
        f"room for {counted(facts.resident_groups, 'group')}": facts.resident_groups,
    }
    return "with " + (", ".join(name for name, holds in parts.items() if holds) or "its facts")


def _write(
    file: Path, project: api.Resolved, ours: set[tuple[str, Facts]], kept: Candidates
) -> None:
    """Other vendors' targets keep the untuned tables, which an empty one hides from this vendor."""

    def backend(target: str) -> str:
        return next(iter(CATALOGUE.find(target, Options()))).backend

    backends: dict[str, set[str]] = defaultdict(set)
    for planned in pipeline.plan(CATALOGUE, project.programs, project.settings):
        backends[planned.program.name] |= {item.target.backend for item in planned.items}
    tuned = defaultdict(set)
    for which in kept:
        tuned[which.program, which.kernel].add(which.target)

    def is_outdated(program: str, facts: Facts) -> bool:
        targets = tuned.get((program, facts.kernel), set())
        is_everywhere = targets and backends[program] <= set(map(backend, targets))
        is_replaced = facts.tuned_on in targets or bool(facts.recorded and is_everywhere)
        return is_replaced and (program, facts) in ours

    written = {program.name: program.launches for program in project.programs}
    added = defaultdict(list)
    for which, own in kept.items():
        others = (one for one in written[which.program] if one.kernel == which.kernel)
        hides = not own and not all(is_outdated(which.program, one) for one in others)
        for facts in [Facts(which.kernel)] if hides else own:
            added[which.program].append(replace(facts, tuned_on=which.target))
    launch_tables.rewrite(file, is_outdated, added)
