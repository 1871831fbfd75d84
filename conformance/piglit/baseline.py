"""What the driver's own compiler passes, and where our images fall short of it."""

from collections.abc import Iterable
from pathlib import Path

from conformance.command import Results, read_results
from conformance.folder import SOURCE
from conformance.isolation import Outcome


def read_baseline(path: Path, names: Iterable[str], device: str) -> Results:
    """Read an earlier run's results, or a `.tsv` list of the files that do not pass."""
    if path.suffix == ".tsv":
        lines = (line for line in path.read_text().splitlines() if line and line[0] != "#")
        verdicts = {name: verdict for verdict, name in map(str.split, lines)}
        return {(name, SOURCE): Outcome(verdicts.get(name, "pass")) for name in names}
    earlier = read_results(path, device)
    return {(name, SOURCE): earlier[name, SOURCE] for name in names if (name, SOURCE) in earlier}


def compare(results: Results) -> int:
    """Print how our images differ from source, and return the number of regressions."""
    regressions = 0
    for (name, target), ours in sorted(results.items()):
        theirs = results[name, SOURCE]
        if theirs.verdict == "pass" and ours.verdict != "pass":
            regressions += 1
            print(f"REGRESSION: {name} from {target} ({ours.verdict})")
        elif theirs.failed and ours.verdict == "pass":
            print(f"better than source: {name} from {target}")
        elif ours.verdict == "pass" and _imprecise(ours) > _imprecise(theirs):
            print(f"passes only by piglit's leniency: {name} from {target}: {ours.detail[:150]}")
    print(f"{regressions} regressions")
    return regressions


def _imprecise(outcome: Outcome) -> float:
    return (outcome.figures or {}).get("imprecise", 0)
