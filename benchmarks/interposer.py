"""What the interposer adds to an empty kernel's launch, and to a build that misses."""

import os
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from pathlib import Path
from statistics import median

import pyopencl as cl

from clkiln.interposer import library
from clkiln.toolchain.components import COMPONENTS
from conformance.devices import find_device

_ROUNDS = 3


def main() -> None:
    parser = ArgumentParser("python -m benchmarks.interposer", description=__doc__)
    parser.add_argument("-p", "--platform", required=True, help="part of its name or version")
    parser.add_argument("-t", "--target", required=True, help="for the bundle")
    arguments = parser.parse_args()
    platform = str(cl.get_platforms().index(find_device(arguments.platform).platform))
    headers, own = COMPONENTS["c-linux"].install() / "include", library.cached() / library.LIBRARY
    with tempfile.TemporaryDirectory() as folder:

        def run(*command: object, **variables: object) -> str:
            environment = os.environ | {name: str(value) for name, value in variables.items()}
            return subprocess.check_output(
                list(map(str, command)), cwd=folder, env=environment, text=True
            )

        run("cc", "-O2", f"-I{headers}", Path(__file__).with_suffix(".c"), own, "-o", "app")
        run(sys.executable, "-m", "clkiln", "record", "-o", ".", "--", "./app", platform)
        run(sys.executable, "-m", "clkiln", "build", "-t", arguments.target, "-o", "app.clbin")
        # The miss is the dearest kind: the bundle has its 50 KB source, with other options.
        sides: list[dict[str, object]] = [{}, {"LD_PRELOAD": own, "CLKILN_BUNDLE": "app.clbin"}]
        times: list[list[list[float]]] = [[], []]
        for side in (0, 1, 1, 0) * _ROUNDS:
            times[side].append(list(map(float, run("./app", platform, **sides[side]).split())))
    (launch, build), (our_launch, our_build) = (
        map(median, zip(*one, strict=True)) for one in times
    )
    print(f"launch: {our_launch:.0f} ns against {launch:.0f} ns, ratio {our_launch / launch:.3f}")
    print(f"miss: {(our_build - build) / 1e6:.3f} ms more than the driver's {build / 1e6:.3f} ms")


if __name__ == "__main__":
    main()
