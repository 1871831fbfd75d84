"""Records some applications into one bundle, and compares that with the driver."""

import os
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from clkiln.interposer import library
from conformance.hits import generator
from conformance.hits.model import Application

PLAYER = Path(__file__).with_name("application.c")
FAULTS = ("wrong hit", "unchanged, missed", "wrong after a miss", "changed by recording")

_CLKILN = [sys.executable, "-m", "clkiln"]
_FAILED = "failed"
_EDITS = 2
_WITH_A_TWIN = 4  # of so many applications, one is also recorded after its first edit


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)

    def add(self, verdict: str, label: str) -> None:
        self.counts[verdict] += 1
        if verdict in FAULTS:
            self.faults.append(f"{verdict}: {label}")


@dataclass(frozen=True)
class Trial:
    folder: Path  # a new one
    platform: str
    target: str
    player: Path
    # Another that has the library inside it, and what it needs. It plays in the place of `exec`.
    checked: Sequence[tuple[Path, Mapping[str, str]]] = ()
    is_quick: bool = False  # with one edit, and the driver's own results from the recording run
    from_misses: bool = False  # the library records by itself, and `record --from` takes that in

    def run(self, seeds: Sequence[int]) -> Tally:
        tally, apps = Tally(), {str(seed): generator.application(seed) for seed in seeds}
        edits = [
            {seed: generator.edited(app, f"{seed}/{n}") for seed, app in apps.items()}
            for n in range(1 if self.is_quick else _EDITS)
        ]
        twins = {f"{s}.twin": app for s, (_, app) in edits[0].items() if not int(s) % _WITH_A_TWIN}
        alone = recorded = self.record(apps | twins)
        if not self.is_quick:
            alone = self._play([self.player], self.install("original", apps | twins))
        valid = {label: app for label, app in (apps | twins).items() if alone[label] != _FAILED}
        for label in valid:
            tally.add(
                "recorded" if recorded[label] == alone[label] else "changed by recording", label
            )
        self.build()
        elsewhere = {
            f"{label}.moved": replace(app, line_end="\r\n" if int(label) % 2 else "\n")
            for label, app in valid.items()
            if label in apps and not app.is_bound_to_home
        }
        for served in self.serve(self.install("unchanged", valid | elsewhere), strict=True):
            for label, result in served.items():
                wanted = alone[label.removesuffix(".moved")]
                verdict = "unchanged, missed" if result == _FAILED else "wrong hit"
                tally.add("unchanged, hit" if result == wanted else verdict, label)
        for number, edit in enumerate(edits):
            self._compare_edits(tally, number, {s: pair for s, pair in edit.items() if s in valid})
        tally.counts["applications"] = len(valid.keys() & apps.keys())
        return tally

    def _compare_edits(
        self, tally: Tally, number: int, edits: Mapping[str, tuple[str, Application]]
    ) -> None:
        """Every other round is also run as it would be shipped, where a miss goes to the driver."""
        script = self.install(f"edit{number}", {label: app for label, (_, app) in edits.items()})
        alone = self._play([self.player], script)
        for served in self.serve(script, strict=True):
            for label, result in served.items():
                verdict = "edited, hit" if result == alone[label] else "wrong hit"
                where = f"{label}, edit {number} ({edits[label][0]})"
                tally.add("edited, missed" if result == _FAILED else verdict, where)
        for served in self.serve(script, strict=False) if number % 2 else ():
            for label, result in served.items():
                verdict = "edited, right" if result == alone[label] else "wrong after a miss"
                tally.add(verdict, f"{label}, edit {number} ({edits[label][0]})")

    def record(self, apps: Mapping[str, Application]) -> dict[str, str]:
        record, script = [*_CLKILN, "record", "-o", "recording"], self.install("original", apps)
        if not self.from_misses:
            return self._play([*record, "--", self.player], script)
        preloaded = self.player, {"LD_PRELOAD": str(library.cached() / library.LIBRARY)}
        player, own = next(iter(self.checked), preloaded)
        results = self._play([player], script, {**own, "CLKILN_RECORD": "misses"})
        shutil.rmtree(self.folder / "homes")
        self._run([*record, "--from", "misses"])
        return results

    def build(self) -> None:
        shutil.rmtree(self.folder / "homes", ignore_errors=True)
        project = "recording/clkiln.toml"
        self._run([*_CLKILN, "build", project, "-t", self.target, "-w", "-o", "app.clbin"])

    def install(self, name: str, apps: Mapping[str, Application]) -> Path:
        shutil.rmtree(homes := self.folder / "homes", ignore_errors=True)
        for label, app in apps.items():
            app.install(homes / f"home{label}")
        script = b"".join(app.script(homes / f"home{label}", label) for label, app in apps.items())
        (path := self.folder / f"{name}.script").write_bytes(script)
        return path

    def serve(self, script: Path, *, strict: bool) -> list[dict[str, str]]:
        settings = {"CLKILN_LOG": f"{script}.log", "CLKILN_STRICT": str(int(strict))}
        if not self.checked:
            return [
                self._play([*_CLKILN, "exec", "app.clbin", "--", self.player], script, settings)
            ]
        settings["CLKILN_BUNDLE"] = "app.clbin"
        return [self._play([player], script, {**settings, **own}) for player, own in self.checked]

    def _play(
        self, command: Sequence[object], script: Path, settings: Mapping[str, str] | None = None
    ) -> dict[str, str]:
        """A file that an application writes is there from its second run on, so there is none."""
        for generated in self.folder.glob("homes/*/base/config.h"):
            generated.unlink()
        printed = self._run([*command, self.platform, script], settings)
        return dict(line.split(" ", 1) for line in printed.splitlines())

    def _run(self, command: Sequence[object], settings: Mapping[str, str] | None = None) -> str:
        words, environment = list(map(str, command)), {**os.environ, **(settings or {})}
        ended = subprocess.run(
            words, cwd=self.folder, env=environment, capture_output=True, text=True
        )
        with (self.folder / "said").open("a") as said:
            said.write(f"$ {' '.join(words)}\n{ended.stderr}")
        if ended.returncode not in (0, int("record" in words)):  # what it leaves out is a miss
            raise RuntimeError(
                f"{' '.join(words)} failed in {self.folder}:\n{ended.stderr[-3000:]}"
            )
        return ended.stdout
