"""Fuzz clkiln.h under ASan and UBSan: python -m tests.sdk.fuzz [libFuzzer's flags]

With no flags it runs for ten minutes. An input that fails is saved in the current folder.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from clkiln.bundle.model import Form, LateValue
from clkiln.bundle.writer import BundleWriter
from tests.bundle import samples
from tests.fake_driver import script as fake
from tests.runtime import harness, vectors

DEVICES = [
    vectors.RADEON.answering({vectors.Q: "SPIR-V_1.2 a:b fp64"}).failing("kernel", "<gfx1100", -6),
    fake.nvidia(8, 6).failing("build", "sm_86", -11),
    vectors.FUTURE_INTEL.answering({vectors.Q: 8}).failing("binaries", "first", -30),
]


def write_seeds(folder):
    few = vectors.gfx("gfx1100"), vectors.SPIRV, (samples.SOURCE, b"source " * 40)
    protections = {"compress": True, "key": samples.KEY, "signing_key": samples.SIGNING_KEY}
    samples.write(folder / "all", *vectors.IMAGES)
    samples.write(folder / "protected", *few, **protections)
    for name, value in protections.items():
        samples.write(folder / name, *few, **{name: value})
    for number, (condition, _, _) in enumerate(vectors.CONDITIONS):
        samples.write(folder / str(number), samples.machine_code("first", condition), kernels=())
    late = (
        LateValue("W", "int", bytes(8), ((0, Form.DIGITS), (272, Form.BYTES))),
        LateValue("G", "half", bytes(8), ((264, Form.DIGITS),)),
    )
    for name, protection in {"late": {}, "late_protected": protections}.items():
        images = replace(few[0], late_values=late), replace(few[2][0], late_values=late)
        samples.write(folder / name, *((one, few[2][1]) for one in images), **protection)
    with BundleWriter(folder / "variants") as writer:
        for name, variant in ("a", "x"), ("a", "y"), ("b", ""):
            writer.add_image(
                writer.add_program(name, samples.KERNELS, variant), samples.SOURCE, b"x"
            )


def fuzz(folder, *flags, **run_options):
    compiler = next(filter(shutil.which, ["clang-14", "clang"]), "clang")
    sources = Path(__file__).with_name("fuzz_target.c"), fake.SOURCE
    ignored = f"-fsanitize-coverage-ignorelist={Path(__file__).with_name('fuzz_ignore.txt')}"
    options = "-fsanitize=fuzzer", ignored, *harness.SANITIZERS, *harness.OPTIONAL_PARTS
    target = harness.compile_c(*sources, *options, compiler=compiler)
    (corpus := folder / "corpus").mkdir()
    write_seeds(corpus)
    environment = os.environ | {
        "FAKE_OPENCL_SCRIPT": str(fake.write_script(folder / "script", DEVICES)),
        "FUZZ_KEY": samples.KEY.hex(),
        "FUZZ_PUBLIC_KEY": samples.PUBLIC_KEY.hex(),
    }
    return subprocess.run([target, "-timeout=10", *flags, corpus], env=environment, **run_options)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(fuzz(Path(scratch), *sys.argv[1:] or ["-max_total_time=600"]).returncode)
