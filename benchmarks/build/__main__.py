"""Measures clkiln's builds beside their baselines. With no names, it measures everything."""

import argparse
import compileall
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import clkiln
from benchmarks.build import baseline
from benchmarks.build.measure import CLKILN, build, environment, peak_memory, seconds
from clkiln.bundle.reader import Bundle
from clkiln.toolchain.host import core_count
from conformance import corpus

_RUNS = 6  # of each side
_SMALL_BODIES = (
    "y[i] = {n} * x[i] + y[i];",
    "y[i] = sqrt(fabs(x[i])) + exp(x[i] / {n});",
    "float s = 0; for (int j = 0; j < {n}; j++) s += x[i + j]; y[i] = s;",
    "local float t[256]; t[get_local_id(0)] = x[i]; barrier(CLK_LOCAL_MEM_FENCE);"
    "y[i] = t[(get_local_id(0) + {n}) % 256];",
)


def _small_kernels(folder: Path, count: int) -> list[Path]:
    head = "kernel void k(global const float *x, global float *y) { size_t i = get_global_id(0); "
    paths = [folder / f"k{number}.cl" for number in range(count)]
    for number, path in enumerate(paths):
        path.write_text(head + _SMALL_BODIES[number % 4].format(n=number + 2) + " }\n")
    return paths


def _against_clang(
    folder: Path, sources: Sequence[Path], targets: Sequence[str], options: Sequence[str]
) -> str:
    """The sides take turns in the order ABBA, so that a drift in speed meets both."""
    lines = baseline.commands(folder, sources, targets, options)
    ours = theirs = 0.0
    for is_ours in (True, False, False, True) * (_RUNS // 2):
        if is_ours:
            shutil.rmtree(folder / "jobs", ignore_errors=True)
            ours += build(folder, *sources, "-t", ",".join(targets), *options)[0] / _RUNS
        else:
            theirs += seconds(lambda: baseline.run(folder, lines, core_count())) / _RUNS
    code = _same_code(folder)
    return f"{ours:.1f} s against {theirs:.1f} s, ratio {ours / theirs:.2f}; {code}"


def _same_code(folder: Path) -> str:
    with Bundle.open(folder / "out.clbin") as bundle:
        same = [
            baseline.machine_code(bundle.read(stored))
            == baseline.machine_code(
                (folder / f"{program.name}.{stored.image.target}.co").read_bytes()
            )
            for program in bundle.programs
            for stored in program.images
        ]
    return f"{sum(same)} of {len(same)} images have clang's machine code"


def vendor(folder: Path) -> Iterator[str]:
    sources = corpus.darktable()
    paths, options = [source.path for source in sources], sources[0].options

    def cold(targets: str) -> tuple[float, list[dict[str, Any]]]:
        shutil.rmtree(folder / "jobs", ignore_errors=True)
        return build(folder, *paths, "-t", targets, *options)

    alone = cold("gfx1100")[0] + cold("gfx1100")[0]
    ours, jobs = cold("amd")
    built = {(job["program"], job["target"]) for job in jobs}
    each = ours / len(built) * len(paths)
    yield f"each processor {each:.2f} s, one alone {alone / 2:.2f} s, ratio {each / alone * 2:.2f}"
    lines = "\n".join(
        baseline.commands(
            folder, [path for path in paths if (path.stem, name) in built], [name], options
        )
        for name in sorted({target for _, target in built})
    )
    theirs = seconds(lambda: baseline.run(folder, lines, core_count()))
    yield f"{ours:.0f} s against clang's {theirs:.0f} s, ratio {ours / theirs:.2f}"
    yield _same_code(folder)


def one(folder: Path) -> Iterator[str]:
    command = [CLKILN, "build", *_small_kernels(folder, 1), "-t", "sm_90", "-o", "out.clbin"]
    commands = {
        "python -c pass": [sys.executable, "-c", "pass"],
        "cold": command,
        "cached": command,
    }
    samples: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(20):
        shutil.rmtree(folder / "jobs", ignore_errors=True)
        for name, words in commands.items():
            run = partial(subprocess.check_output, words, cwd=folder, env=environment(folder))
            samples[name].append(seconds(run))
    yield from _over_python(samples)


def _over_python(samples: dict[str, list[float]]) -> Iterator[str]:
    medians = {name: statistics.median(times) for name, times in samples.items()}
    for name, median in medians.items():
        yield f"{name}: {median * 1e3:.0f} ms, ratio {median / medians['python -c pass']:.1f}"


def darktable(folder: Path) -> Iterator[str]:
    sources = corpus.darktable()
    paths, targets = [source.path for source in sources], ("gfx1030", "gfx1100")
    yield f"cold: {_against_clang(folder, paths, targets, sources[0].options)}"


def small(folder: Path) -> Iterator[str]:
    yield f"100 kernels: {_against_clang(folder, _small_kernels(folder, 100), ['gfx1100'], [])}"


def rebuild(folder: Path) -> Iterator[str]:
    sources = corpus.darktable()
    shutil.copytree(sources[0].path.parent, folder / "kernels")
    arguments = [f"kernels/{source.path.name}" for source in sources]
    arguments += ["-w", "-cl-fast-relaxed-math", "-Ikernels"]
    cold, jobs = build(folder, *arguments)
    warm, again = build(folder, *arguments)
    yield f"cold {cold:.0f} s for {len(jobs)} images; unchanged {warm:.2f} s, {warm / cold:.2%}"
    with (folder / "kernels" / "sharpen.cl").open("a") as file:
        file.write("kernel void added(global int *out) { *out = 1; }\n")
    edited, jobs = build(folder, *arguments)
    programs = ", ".join(sorted({job["program"] for job in again + jobs}))
    yield f"after an edit to sharpen.cl: {edited:.1f} s, compiling {programs}"


def startup(folder: Path) -> Iterator[str]:
    build(folder, *_small_kernels(folder, 1))
    commands = {
        "python -c pass": [sys.executable, "-c", "pass"],
        "clkiln --help": [CLKILN, "--help"],
        "clkiln inspect": [CLKILN, "inspect", folder / "out.clbin"],
    }
    samples: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(30):
        for name, command in commands.items():
            samples[name].append(seconds(lambda c=command: subprocess.check_output(c)))
    yield from _over_python(samples)


def scaling(folder: Path) -> Iterator[str]:
    paths = _small_kernels(folder, 1000)
    few = build(folder, *paths[:100], "-t", "gfx1100")[0]
    shutil.rmtree(folder / "jobs")
    many = build(folder, *paths, "-t", "gfx1100")[0]
    yield f"100 programs {few:.1f} s, 1000 programs {many:.1f} s, ratio {many / few:.1f}"


def memory(folder: Path) -> Iterator[str]:
    """A table of 4 MiB makes each variant large, different and quick to compile."""
    table = random.Random(0).randbytes(2 << 20).hex()
    kernel = "kernel void k(global int *out) { *out = table[*out] + N; }"
    (folder / "big.cl").write_text(f'constant char table[] = "{table}";\n{kernel}\n')
    project = f'sources = "big.cl"\ntargets = "gfx1100"\nvariants.N = {list(range(256))}\n'
    (folder / "clkiln.toml").write_text(project)
    cold, warm = peak_memory(folder), peak_memory(folder)
    size = (folder / "out.clbin").stat().st_size
    yield f"a bundle of {size / 1e6:.0f} MB: {cold / 1e6:.0f} MB cold, {warm / 1e6:.0f} MB cached"


def hashcat(folder: Path) -> Iterator[str]:
    sample = corpus.hashcat()[0]
    every = sorted(sample.path.parent.glob("m[0-9]*.cl"))
    paths = [every[number * (len(every) - 1) // 49] for number in range(50)]
    # The host defines these for the modes that need them.
    defines = "FIXED_LOCAL_SIZE=8 FIXED_LOCAL_SIZE_COMP=8 SCRYPT_N=1024 SCRYPT_R=1 SCRYPT_P=1"
    defines += " SCRYPT_TMTO=1 SCRYPT_TMP_ELEM=8"
    options = [*sample.options, *(f"-D{define}" for define in defines.split()), "-w"]
    elapsed, jobs = build(folder, *paths, "-t", "gfx1100,sm_90", "-k", *options)
    built = [job for job in jobs if job["target"] in ("gfx1100", "sm_90")]
    yield f"{len(paths)} of {len(every)} files gave {len(built)} images in {elapsed:.0f} s"


def main() -> None:
    figures = {
        f.__name__: f
        for f in (one, darktable, vendor, small, rebuild, startup, scaling, memory, hashcat)
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks.build", description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(figures))
    names = parser.parse_args().names or figures
    if unknown := set(names) - set(figures):
        parser.error(f"unknown: {', '.join(unknown)}")
    subprocess.run([CLKILN, "toolchain", "install", "llvm22", "amd-libs", "llvm19"], check=True)
    # pip does this at installation, but not for a checkout.
    compileall.compile_dir(Path(clkiln.__file__).parent, quiet=1)
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            for line in figures[name](Path(folder)):
                print(f"{name}: {line}", flush=True)


main()
