"""What the loaders add to the bare driver calls: create, build, and create the kernels.

The image is the machine code that BUNDLE holds for the device or, with no BUNDLE, the driver's own
binary of 59 small kernels. It is put last in a bundle of 30 images, and in one of 300.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pyopencl as cl

from clkiln import load
from clkiln.bundle.errors import Error
from clkiln.bundle.model import Comparison, Condition, Image, Kernel, Method, Rank, ValueType
from clkiln.bundle.reader import Bundle
from clkiln.bundle.writer import BundleWriter
from clkiln.runtime import driver
from clkiln.runtime.choice import verdicts
from clkiln.sdk import INCLUDE_DIR
from conformance.devices import build_online, describe, open_queue

_IMAGE_COUNTS = 30, 300
_Subject = tuple[Image, bytes, tuple[Kernel, ...]]


def _from_driver(context: cl.Context) -> _Subject:
    kernels = tuple(Kernel(f"k{n}") for n in range(59))
    text = "".join(f"kernel void k{n}(global int *a) {{ a[{n}] *= 3; }}\n" for n in range(59))
    binary = build_online(context, text).binaries[0]
    return Image("device", "binary", Rank.EXACT, Method.BINARY), bytes(binary), kernels


def _from_bundle(device: cl.Device, path: Path, name: str | None) -> _Subject:
    with Bundle.open(path) as bundle:
        program = bundle.program(name)
        for verdict in verdicts(device, program):
            if verdict.fits and verdict.stored.image.rank < Rank.VENDOR_IL:
                return verdict.stored.image, bundle.read(verdict.stored), program.kernels
    raise Error(f"{path} has no machine code for {device.name}")


def _write(path: Path, subject: _Subject, count: int) -> Path:
    image, data, kernels = subject
    with BundleWriter(path) as writer:
        program = writer.add_program("program", kernels)
        for number in range(count - 1):
            name = f"other{number}"
            unmet = Condition(driver.DEVICE_NAME, ValueType.STRING, Comparison.EQUAL, (name,))
            decoy = replace(image, target=name, conditions=(unmet,))
            writer.add_image(program, decoy, name.encode() + data)
        writer.add_image(program, image, data)
    return path


def _time_c(device: cl.Device, subject: _Subject, bundles: list[Path], repeats: int) -> list[float]:
    executable, raw = bundles[0].with_name("benchmark"), bundles[0].with_name("image")
    raw.write_bytes(subject[1])
    source = Path(__file__).with_suffix(".c")
    subprocess.run(
        ["cc", "-O2", "-I", INCLUDE_DIR, source, "-o", executable, "-lOpenCL"], check=True
    )
    arguments = device.platform.name, str(repeats), raw, subject[0].build_options, *bundles
    lines = subprocess.check_output([executable, *arguments]).splitlines()
    columns = zip(*(map(float, line.split()) for line in lines), strict=True)
    return [statistics.median(column) for column in columns]


def _time_python(context: cl.Context, subject: _Subject, bundles: list[Path], repeats: int):
    image, data, kernels = subject
    devices = [driver.Device(context.devices[0].int_ptr)]
    names = [kernel.name.encode() for kernel in kernels]

    def bare() -> cl.Program:
        program = driver.create(context.int_ptr, devices, image.method, data)
        driver.finish(program, devices, image.build_options.encode(), names)
        return cl.Program.from_int_ptr(program, retain=False)

    times: list[list[float]] = [[] for _ in range(1 + len(bundles))]
    for repeat in range(repeats):
        for turn in range(len(times)):
            way = (repeat + turn) % len(times)
            start = time.perf_counter()
            program = load(context, bundles[way - 1]) if way else bare()
            times[way].append((time.perf_counter() - start) * 1e3)
            del program
    return [statistics.median(column) for column in times]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", nargs="?", type=Path, metavar="BUNDLE")
    parser.add_argument("-p", "--program")
    parser.add_argument("--platform", required=True, help="part of its name")
    parser.add_argument("--repeats", type=int, default=300)
    given = parser.parse_args()
    queue = open_queue(given.platform)
    context, device = queue.context, queue.device
    subject = (
        _from_bundle(device, given.bundle, given.program) if given.bundle else _from_driver(context)
    )
    with tempfile.TemporaryDirectory() as folder:
        bundles = [_write(Path(folder, f"{n}.clbin"), subject, n) for n in _IMAGE_COUNTS]
        c = _time_c(device, subject, bundles, given.repeats)
        python = _time_python(context, subject, bundles, given.repeats)
    print(f"{describe(device)}: {len(subject[2])} kernels, {len(subject[1])} bytes; median ms")
    print(f"{'':8}{'bare':>10}" + "".join(f"{f'{n} images':>12}" for n in _IMAGE_COUNTS))
    for name, (bare, few, many) in ("C", c), ("Python", python):
        print(f"{name:8}{bare:10.3f}{few:12.3f}{many:12.3f}")
    bare, few, many = c
    limit = 1.1 * bare + 1
    print(f"C, against 1.1 x bare + 1 ms: {few / limit:.2f} (at most 1)")
    print(f"C, ten times the images: {many / few:.2f} (at most 1.1)")
    return int(few > limit or many > 1.1 * few)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Error as error:
        sys.exit(f"error: {error}")
