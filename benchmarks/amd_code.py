"""Sets our code for an AMD GPU beside that from ROCm's own compiler. Neither is run."""

import functools
import re
import sys
import tempfile
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import clkiln
from clkiln.backends.amd import machine_code
from clkiln.backends.amd.steps import CODE_OBJECT
from clkiln.backends.registry import CATALOGUE
from clkiln.bundle.reader import Bundle
from clkiln.compiler.backend import working_on
from clkiln.compiler.job import Job
from clkiln.compiler.options import Options
from clkiln.compiler.resources import occupancy
from clkiln.toolchain.process import Supervisor
from conformance import corpus
from conformance.corpus import Source
from conformance.runtimes.gpus import Gpu

_GROUP_SIZE = 256


class Figures(NamedTuple):
    instructions: int  # with those of the functions that the kernel calls
    vector_registers: int
    scalar_registers: int
    waves: int  # on one unit, for the largest work-group up to 256
    spills: int
    private_memory: int


Pair = tuple[Figures, Figures]  # ours and AMD's


def _own_kernels() -> list[Source]:
    files = sorted(Path(__file__).resolve().parent.glob("kernels/cl/*.cl"))
    return [Source(path.stem, path) for path in files]


_CORPORA = {"darktable": corpus.darktable, "hashcat": corpus.hashcat, "kernels": _own_kernels}


def _figures(target_name: str, image: bytes) -> dict[str, Figures]:
    target = CATALOGUE.target(target_name)
    backend, job = CATALOGUE.backend(target), Job(target, Options(), {CODE_OBJECT: image}, "code")
    with working_on(backend, job, Supervisor()) as work:
        functions, measured = machine_code.functions(work, image), backend.measure(work, image)
    found = {}
    for kernel in (one for one in functions.values() if one.name in measured):
        parts = machine_code.with_callees(kernel, functions)
        used, unit = measured[kernel.name].resources, measured[kernel.name].unit
        found[kernel.name] = Figures(
            sum(i.address < part.start + part.size for part in parts for i in part.instructions),
            used.registers,
            used.scalar_registers,
            occupancy(unit, min(unit.max_work_group_size, _GROUP_SIZE)).waves,
            used.spills,
            used.private_memory,
        )
    return found


def _compare(gpu: Gpu, kept: Path, source: Source) -> dict[str, Pair]:
    stem = kept / f"{source.name}.{gpu.target}"
    if not (theirs := Path(f"{stem}.{gpu.runtime.version}.co")).exists():
        theirs.write_bytes(gpu.ask(functools.partial(gpu.binary, source)))
    built = clkiln.build(source.path, f"{stem}.clbin", targets=gpu.target, options=source.options)
    with Bundle.open(built) as bundle:
        ours = _figures(gpu.target, bundle.read(bundle.program().images[0]))
    amd = _figures(gpu.target, theirs.read_bytes())
    return {f"{source.name}: {name}": (ours[name], amd[name]) for name in ours}


def _report(title: str, pairs: dict[str, Pair]) -> None:
    ratios = (
        f"{field.replace('_', ' ')} "
        f"{geometric_mean(max(a[at], 1) / max(b[at], 1) for a, b in pairs.values()):.3f}"
        for at, field in enumerate(Figures._fields[:4])
    )
    spilling = [sum(bool(pair[side].spills) for pair in pairs.values()) for side in (0, 1)]
    print(f"{title}, {len(pairs)} kernels, ours over AMD's: {', '.join(ratios)}")
    print(f"  kernels that spill: {spilling[0]} of ours, {spilling[1]} of AMD's", flush=True)


def main() -> int:
    parser = ArgumentParser("python -m benchmarks.amd_code", description=__doc__)
    parser.add_argument("-t", "--target", default="gfx1100")
    parser.add_argument("-r", "--runtime", default="rocm-experimental")
    parser.add_argument("-k", dest="only", default="", help="only CORPUS/PROGRAM with this regex")
    parser.add_argument("-j", dest="jobs", type=int, default=1, help="programs at once")
    parser.add_argument("--keep", type=Path, help="a folder for both sides' code")
    parser.add_argument("--worst", type=int, default=0, metavar="N", help="list so many kernels")
    arguments = parser.parse_args()
    gpu, pairs = Gpu(arguments.runtime, arguments.target), {}
    gpu.runtime.install()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.jobs) as pool:
        for name, listed in _CORPORA.items():
            (kept := Path(arguments.keep or scratch, name)).mkdir(parents=True, exist_ok=True)
            chosen = [one for one in listed() if re.search(arguments.only, f"{name}/{one.name}")]
            compared = pool.map(functools.partial(_compare, gpu, kept), chosen)
            if own := {kernel: pair for program in compared for kernel, pair in program.items()}:
                _report(name, own)
                pairs |= own
    _report(f"All, beside ROCm {gpu.runtime.version}", pairs)
    by_loss = sorted(pairs, key=lambda k: pairs[k][1].instructions / pairs[k][0].instructions)
    only_ours = [name for name, (ours, amd) in pairs.items() if ours.spills and not amd.spills]
    for name in (*by_loss[: arguments.worst], *only_ours):
        print(f"{name}: {tuple(pairs[name][0])}, and AMD's {tuple(pairs[name][1])}")
    return int(bool(only_ours))


if __name__ == "__main__":
    sys.exit(main())
