"""A stripped, compressed, encrypted and signed bundle gives the right result from both loaders."""

import json
import shutil
import subprocess

import numpy as np
import pytest

import clkiln
from conformance.launch import Buffer, Launch, run_once
from tests.bundle import samples
from tests.runtime import harness

SOURCE = """
constant int table[] = {3, 1, 4, 1, 5};
__attribute__((noinline)) int helper(size_t at) { return table[at + 2] * 10; }
kernel void answer(global int *out) { *out = helper(get_global_id(0)) + 2; }
"""


def build(folder):
    (folder / "k.cl").write_text(SOURCE)
    (folder / "app.key").write_bytes(samples.KEY)
    (folder / "sign.key").write_bytes(samples.SIGNING_KEY)
    for targets in ("sm_90,cpu", "compute_50,spirv"):
        clkiln.build(
            folder / "k.cl",
            folder / f"{targets}.clbin",
            targets=targets,
            strip=True,
            compress=True,
            encrypt=folder / "app.key",
            sign=folder / "sign.key",
        )
    program = harness.compile_c(
        harness.HERE / "c_loader.c", "-lOpenCL", "-Wl,-Bstatic", *harness.OPTIONAL_PARTS,
        "-Wl,-Bdynamic",
    )  # fmt: skip
    shutil.copy(program, folder / "c_loader")


def check(folder, queue, expected_targets, *arguments):
    launch = Launch("answer", (1,), None, [Buffer(np.int32([0]), output=True)])
    taken = []
    for bundle in sorted(folder.glob("*.clbin"), reverse=True):
        for _ in ("compiled", "cached"):
            program = clkiln.load(
                queue.context, bundle, key=samples.KEY, public_key=samples.PUBLIC_KEY
            )
            assert run_once(queue, program, launch)[0].tolist() == [42]
        keys = f"key={samples.KEY.hex()}", f"public_key={samples.PUBLIC_KEY.hex()}"
        command = [folder / "c_loader", bundle, *keys, "run=answer", *arguments]
        report = json.loads(subprocess.check_output(command))
        assert not report["error"], report["text"]
        ((target, _, _, result),) = report["choices"]
        assert result == 42
        taken.append(target.partition("-")[0])
    assert taken == expected_targets


def test_on_pocl(pocl, tmp_path, monkeypatch):
    from clkiln.toolchain.opencl import runtime_environment

    for name, value in runtime_environment(alone=True).items():
        monkeypatch.setenv(name, value)
    build(tmp_path)
    check(tmp_path, pocl, ["cpu", "spirv"])


@pytest.mark.gpu
def test_on_a_gpu(on_gpu):
    folder, queue = on_gpu(build)
    check(folder, queue, ["sm_90", "compute_50"], "gpu=1")
