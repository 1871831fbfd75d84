"""The command line and the results file that every suite shares."""

import json
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from pathlib import Path

from clkiln.bundle.errors import Error
from conformance.corpus import Source
from conformance.devices import describe, find_device
from conformance.folder import Folder
from conformance.isolation import Check, Outcome, run_isolated

Results = dict[tuple[str, str], Outcome]  # by name and target
Step = Callable[[Namespace], int]


class Command:
    """`build` and `run`; a suite adds its own options to the two parsers."""

    def __init__(self, name: str, description: str | None, build: Step, run: Step) -> None:
        self._parser = ArgumentParser(f"python -m {name}", description=description)
        steps = self._parser.add_subparsers(required=True)
        self.build = steps.add_parser("build", help="compile with clkiln into FOLDER")
        self.run = steps.add_parser("run", help="run FOLDER on a device")
        for parser, step in ((self.build, build), (self.run, run)):
            parser.set_defaults(step=step)
            parser.add_argument("folder", type=lambda text: Folder(Path(text)), metavar="FOLDER")
            parser.add_argument("-t", "--targets", type=_words, help="such as sm_90,compute_75")
            parser.add_argument(
                "-k", dest="only", type=_pattern, default="", help="only names with this regex"
            )
            parser.add_argument("-j", dest="jobs", type=positive, default=1, help="processes")
        self.run.add_argument("-p", "--platform", required=True, help="part of its name or version")
        self.run.add_argument("-o", "--results", type=Path, help="default: FOLDER/results.jsonl")
        self.run.add_argument("--timeout", type=positive, default=120, help="seconds for one check")
        self.run.add_argument("--resume", action="store_true", help="keep earlier results")

    def main(self) -> None:
        arguments = self._parser.parse_args()
        try:
            sys.exit(1 if arguments.step(arguments) else 0)
        except (Error, OSError) as error:
            sys.exit(f"error: {error}")
        except KeyboardInterrupt:
            sys.exit(130)


def _words(text: str) -> list[str]:
    return text.split(",")


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise ArgumentTypeError(str(error)) from None


def positive(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError("must be at least 1")
    return int(text)


def chosen(arguments: Namespace, names: Iterable[str]) -> list[str]:
    found = [name for name in names if arguments.only.search(name)]
    if not found:
        raise Error(f"no name matches {arguments.only.pattern!r}")
    return found


def build_sources(arguments: Namespace, sources: Iterable[Source]) -> int:
    by_name = {source.name: source for source in sources}
    wanted = [by_name[name] for name in chosen(arguments, by_name)]
    return arguments.folder.build(wanted, arguments.targets or [], arguments.jobs)


def built_targets(arguments: Namespace) -> list[str]:
    targets = arguments.targets or arguments.folder.targets()
    if not targets:
        raise Error(f"{arguments.folder.root} holds no target: give `build` one with -t")
    return targets


def read_results(path: Path, device: str) -> Results:
    results = {}
    for line in path.read_text().splitlines():
        record = json.loads(line)
        if (other := record.pop("device")) != device:
            raise Error(f"{path} is from {other}, not from {device}")
        key = record.pop("name"), record.pop("target")
        results[key] = Outcome(**record)
    return results


def run_checks(
    arguments: Namespace, checks: Mapping[tuple[str, str], Check], runner: Callable = run_isolated
) -> Results:
    """Run the checks. Each result is written as it comes, so a run that is cut short loses none."""
    device = describe(find_device(arguments.platform))
    path = arguments.results or arguments.folder.root / "results.jsonl"
    results = read_results(path, device) if arguments.resume and path.exists() else {}
    pending = {key: check for key, check in checks.items() if key not in results}
    print(f"{device}: {len(pending)} checks, results in {path}", flush=True)
    with path.open("a" if arguments.resume else "w") as file:
        for (name, target), outcome in runner(pending, arguments.jobs, arguments.timeout):
            results[name, target] = outcome
            record = {"name": name, "target": target, **asdict(outcome), "device": device}
            print(json.dumps(record), file=file, flush=True)
            if outcome.failed:
                lines = outcome.detail.splitlines()
                detail = next((s for s in lines if "error:" in s), " ".join(lines))[:300]
                print(f"{outcome.verdict}: {name} from {target}: {detail}", flush=True)
    return {key: results[key] for key in checks}


def summarize(results: Results) -> int:
    """Print each target's count of verdicts, and return the number of failures."""
    for target in sorted({target for _, target in results}):
        counts = Counter(found.verdict for key, found in results.items() if key[1] == target)
        print(f"{target}: " + ", ".join(f"{n} {verdict}" for verdict, n in counts.most_common()))
    return sum(outcome.failed for outcome in results.values())
