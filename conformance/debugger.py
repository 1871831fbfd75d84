"""Run tests/cases and piglit's files as `clkiln debug` runs kernels, and check their results."""

import argparse
import collections
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pyopencl as cl

import clkiln
from conformance import cases, corpus
from conformance.devices import open_queue
from conformance.piglit import verdict
from conformance.piglit.block import Block


def _debugged_programs() -> set[str]:
    return set(re.findall(r"/programs/\d+\.so", Path("/proc/self/maps").read_text()))


def _check(queue, source: corpus.Source, bundle: Path) -> str:
    is_case = source.name in cases.EXPECTED and source.path.parent == cases.CASES
    block = None if is_case else Block(source.path.read_text("latin-1"))
    if block and verdict._unmet_need(block, queue.device):
        return "skip"
    options = block.options() if block else source.options
    clkiln.build(source.path, bundle, targets="spirv", options=[*options, "-g", "-w"])
    program, before = clkiln.load(queue.context, bundle), _debugged_programs()
    if block:
        outcome = verdict.judge(queue, program, block)
        if outcome.verdict != "pass":
            return f"{outcome.verdict}: {outcome.detail}"
    else:
        cases.check_case(queue, program, source.name)
    return "pass" if _debugged_programs() - before else "fail: it ran without the debugger"


def _run(every: int, pattern: str) -> None:
    sources = [
        corpus.Source(name, cases.CASES / f"{name}.cl", (f"-I{cases.CASES}",))
        for name in cases.EXPECTED
    ]
    sources += corpus.piglit()[::every]
    queue, counts = open_queue("Portable"), collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        for source in filter(lambda one: re.search(pattern, one.name), sources):
            try:
                result = _check(queue, source, Path(folder, "one.clbin"))
            except (AssertionError, clkiln.Error, cl.Error) as error:
                result = f"fail: {error}"
            counts[result.partition(":")[0]] += 1
            print(f"{source.name}: {result}", flush=True)
    print(", ".join(f"{count} {word}" for word, count in counts.items()))
    sys.exit(1 if counts["fail"] else 0)


def main() -> None:
    parser = argparse.ArgumentParser("conformance.debugger", description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="take every Nth of piglit's files")
    parser.add_argument("-k", default="", metavar="REGEX", help="only the names that match")
    parser.add_argument("--in-gdb", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.in_gdb:
        _run(arguments.every, arguments.k)
    gdb = ["debug", "--batch", "--ex", "run", "--ex", "quit $_isvoid($_exitcode) || $_exitcode"]
    itself = [sys.executable, "-m", "conformance.debugger", "--in-gdb", *sys.argv[1:]]
    sys.exit(subprocess.call([sys.executable, "-m", "clkiln", *gdb, "--", *itself]))


if __name__ == "__main__":
    main()
