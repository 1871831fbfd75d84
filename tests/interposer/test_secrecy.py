"""What a recording, its bundle and a run of that give away."""

import re
import sys

import pytest

import clkiln
from tests.conftest import HAS_GPU
from tests.interposer.conftest import HERE

KERNEL = "kernel void k(global int *out) { *out = 1; }"
BUILD_ON_NVIDIA = f"""
import pyopencl as cl
platform = next(one for one in cl.get_platforms() if "NVIDIA" in one.name)
cl.Program(cl.Context(platform.get_devices()[:1]), "{KERNEL}").build().all_kernels()
"""


def test_nothing_of_a_recorded_build_can_be_read(cli, app, tmp_path):
    (folder := tmp_path / "falcon_folder").mkdir()
    (folder / "falcon_far.h").write_text("#ifndef __FALCON__\n#define __FALCON__\n#endif\n")
    (folder / "falcon_near.h").write_text(f'#include "{folder}/falcon_far.h"\n')
    (tmp_path / "k.cl").write_text(
        f'#include "falcon_near.h"\n#include "{folder}/falcon_far.h"\n'
        'kernel void k(global int *out) { if (*out == 5) printf("plaintext"); *out = FALCON_PIN; }'
    )
    command = "--", app, "build", "k.cl", "-Ifalcon_folder -DFALCON_PIN=4821"
    cli("record", "-o", "rec", *command, umask=0o022)
    files = [path for path in (tmp_path / "rec").rglob("*") if path.is_file()]
    assert not any(path.stat().st_mode & 0o077 for path in files if path.stat().st_size)

    cli("build", "rec/clkiln.toml", "-o", "a.clbin")
    assert not re.search(rb"(?i)falcon", (tmp_path / "a.clbin").read_bytes())
    cli("audit", "a.clbin", "--level", "plain")
    cli("build", "rec/clkiln.toml", "-o", "a.clbin", "--keep-symbols")
    assert "-DFALCON_PIN=4821" in cli("audit", "a.clbin", "--level", "plain", status=1).stdout

    cli("keygen", "a.key")
    cli("build", "rec/clkiln.toml", "-o", "a.clbin", "--encrypt", "a.key")
    (left := tmp_path / "left").mkdir()
    variables = {"POCL_CACHE_DIR": str(left), "TMPDIR": str(left), "POCL_KERNEL_CACHE": "1"}
    variables |= {"CLKILN_KEY": "a.key", "CLKILN_LOG": "log"}
    assert cli("exec", "a.clbin", "--strict", *command, env=variables).stdout == "4821\n"
    assert not any(b"plaintext" in file.read_bytes() for file in left.rglob("*") if file.is_file())
    assert f"clkiln {clkiln.__version__}" in (tmp_path / "log").read_text()


def test_the_audit_reads_an_older_record(cli):
    told = cli("audit", HERE / "format1/recorded.clbin", "--level", "plain", status=1).stdout
    assert re.search(r"LEAK +header names in the record of its build: .*near\.h", told)


def test_a_key_switches_the_drivers_caches_off_before_any_driver_starts(cli, tmp_path):
    cli("keygen", "a.key")
    (tmp_path / "k.cl").write_text(KERNEL)
    cli("build", "k.cl", "-t", "spir", "--encrypt", "a.key")
    asking = f"{sys.executable} -c \"import os; print(os.getenv('CUDA_CACHE_DISABLE'))\"; :"
    command = "exec", "k.clbin", "--", "bash", "-c", asking
    seen = [cli(*command, env={"CLKILN_KEY": key}).stdout for key in ("a.key", "")]
    assert seen == ["1\n", "None\n"]


@pytest.mark.gpu
@pytest.mark.skipif(not HAS_GPU, reason="needs an NVIDIA GPU")
def test_nvidias_cache_gets_nothing_decrypted(cli, tmp_path):
    """PyOpenCL has a loader of its own, which starts the driver before it starts any layer."""

    def cached(name, *words, **variables):
        variables["CUDA_CACHE_PATH"] = str(tmp_path / name)
        cli(*words, "--", sys.executable, "-c", BUILD_ON_NVIDIA, env=variables)
        return [file for file in (tmp_path / name).rglob("*") if file.is_file()]

    assert cached("recording", "record", "-o", "rec")
    cli("keygen", "a.key")
    cli("build", "rec/clkiln.toml", "-t", "compute_70", "-o", "a.clbin", "--encrypt", "a.key")
    assert not cached("serving", "exec", "a.clbin", "--strict", CLKILN_KEY="a.key")
