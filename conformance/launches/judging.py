"""Runs some seeds with and without the interposer, which alone gives launches to versions."""

import json
import pickle
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from clkiln import api
from clkiln.bundle import combine
from clkiln.bundle.reader import Bundle
from clkiln.compiler.errors import BuildError
from clkiln.compiler.facts import Facts
from clkiln.compiler.request.settings import Settings
from clkiln.interposer.specialising import launch_tables
from conformance.launches.trials import Trial, holds, options_of, trial_of
from conformance.random.execution import program_text
from conformance.random.generator import PROGRAM_SIZE
from conformance.random.values import Features

_ROOT = Path(__file__).parents[2]


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)  # why tables became no versions
    faults: list[str] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        self.counts += other.counts
        self.notes += other.notes
        self.faults += other.faults


def _build(
    folder: Path, trials: list[Trial], options: list[str], target: str, tally: Tally
) -> Sequence[Facts]:
    """Returns the tables that have become versions."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{folder.name}.cl").write_text(program_text([trial.launch for trial in trials]))
    project = folder / "clkiln.toml"
    project.write_text(f'sources = "*.cl"\noptions = {json.dumps([*options, "-w"])}\n')
    tables = [facts for trial in trials for facts in trial.tables]
    launch_tables.rewrite(project, lambda *_: False, {folder.name: tables})
    request = api.Request((str(project),), str(folder / "k.clbin"), (target,))
    compilation = api.run_build(api.resolve(request, Settings(jobs=1, cache=False))).compilation
    for said in compilation.diagnostics:
        if said.severity == "warning":
            tally.faults.append(f"{project}: {said.message}")
        tally.notes[said.message.partition(", as ")[2].partition(":")[0]] += 1
    (program,) = compilation.programs
    return [facts for item in program.versions.planned.items for facts in item.options.launches]


def _prepare(seeds: range, features: Features, target: str, folder: Path) -> tuple[Tally, int]:
    """Also returns how many launches should be specialised."""
    tally, work, expected = Tally(), [], 0
    for _, some in groupby(seeds, lambda seed: seed // PROGRAM_SIZE):
        own = list(some)
        trials, place = [trial_of(seed, features) for seed in own], folder / f"p{own[0]}"
        try:
            made = _build(place, trials, options_of(own[0], features, target), target, tally)
        except BuildError as error:  # of the general kernels, which `conformance.random` judges
            tally.notes[f"not built: {error.diagnostics[0].message[:80]}"] += len(trials)
            continue
        work.append((place / "k.clbin", trials))
        for trial in trials:
            tables = [facts for facts in made if facts.kernel == trial.launch.name]
            expected += sum(any(holds(facts, call) for facts in tables) for call in trial.calls)
            tally.counts.update(kernels=1, versions=len(tables), launches=len(trial.calls))
            tally.counts["kernels with a version"] += bool(tables)
    (folder / "work").write_bytes(pickle.dumps(work))
    if bundles := [Bundle.open(bundle.read_bytes()) for bundle, _ in work]:
        combine.merge(bundles, folder / "all.clbin")
    return tally, expected


def judge(seeds: range, features: Features, target: str, platform: str, folder: Path) -> Tally:
    """With no platform it only builds, and a later call with one runs what that has built."""
    folder = folder.absolute() / f"{target}-{seeds.start}-{seeds.stop}"
    if platform and (folder / "built").exists():
        tally, expected = pickle.loads((folder / "built").read_bytes())
    else:
        tally, expected = built = _prepare(seeds, features, target, folder)
    if not platform:
        (folder / "built").write_bytes(pickle.dumps(built))
    if not (platform and tally.counts["kernels"]):
        return tally
    interposed = [sys.executable, "-m", "clkiln", "exec", folder / "all.clbin", "--"]
    results = []
    for before in ([], interposed):
        module = [sys.executable, "-m", f"{__package__}.application", platform, target]
        command = [*before, *module, folder / "work", folder / "results"]
        done = subprocess.run(command, cwd=_ROOT, capture_output=True, text=True, check=False)
        if done.returncode:
            kind = "with" if before else "without"
            tally.faults.append(f"{folder} failed {kind} versions: {done.stderr[-600:]}")
            return tally
        results.append(pickle.loads((folder / "results").read_bytes()))
    counted = re.search(r"(\d+) of \d+ launch", done.stderr)
    tally.counts["specialised launches"] += (specialised := int(counted[1]) if counted else 0)
    if specialised != expected:
        tally.faults.append(f"{folder}: {specialised} launches were specialised, not {expected}")
    general, ours = results
    tally.faults += (f"{folder}: {name} differs" for name in general if general[name] != ours[name])
    return tally
