import json
import os
import pty
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest

import clkiln
from tests.compiler.kernels import ONE_OF_EACH, PLAIN, images, writing


def test_the_default_targets_and_what_inspect_and_extract_say(files, cli):
    files({"k.cl": "// a secret\n" + PLAIN})
    cli("build", "k.cl")
    report = json.loads(cli("inspect", "k.clbin", "--json").stdout)
    (program,) = report["programs"]
    assert (report["format"], program["name"], program["kernels"][0]["name"]) == (1, "k", "k")
    sizes = {image["target"]: image["size"] for image in program["images"]}
    assert {"gfx1100", "gfx950", "gfx11-generic", "sm_50", "sm_120", "compute_50", "spirv"} < {
        *sizes
    }
    assert b"secret" not in Path("k.clbin").read_bytes()
    assert "kernel k(global int* out)" in cli("inspect", "k.clbin").stdout
    cli("extract", "k.clbin", "-t", "sm_90", "-o", "k.cubin")
    assert Path("k.cubin").read_bytes().startswith(b"\x7fELF")
    assert Path("k.cubin").stat().st_size == sizes["sm_90"]
    assert "choose from" in cli("extract", "k.clbin", "-t", "cpu", "-o", "x", status=1).stderr


def test_product_names(cli):
    listed = json.loads(cli("targets", "rtx4090", "Radeon RX 7900 XTX", "--json").stdout)
    assert [target["name"] for target in listed["targets"]] == ["sm_89", "gfx1100"]


@pytest.mark.parametrize("standard", ["CL1.2", "CL2.0", "CL3.0"])
def test_each_language_version(files, standard):
    generic = "int read(int *p) { return *p; }\n" * (standard != "CL1.2")
    version = f"#if __OPENCL_C_VERSION__ != {standard[2]}{standard[4]}0\n#error\n#endif\n"
    files({"k.cl": version + generic + writing("read(out)" if generic else 1)})
    built = clkiln.build("k.cl", targets=ONE_OF_EACH, options=[f"-cl-std={standard}"])
    assert {target for _, target in images(built)} >= set(ONE_OF_EACH.split(","))


def test_defines_forced_includes_and_joined_files(files, cli, first_value):
    files(
        {"a.cl": "int f(void) { return A + B; }", "k.cl": writing("f() + C"), "c.h": "enum {C=4};"}
    )
    options = ["-D", "A=1", "-DB=9", "-UB", "-DB=2", "-include", "c.h"]
    cli("build", "a.cl", "k.cl", "--join", "-t", "spirv", "-o", "out", *options)
    assert first_value("out") == 7


def test_a_dry_run_lists_the_jobs_and_writes_nothing(files, cli):
    files({"k.cl": PLAIN})
    plan = json.loads(cli("build", "k.cl", "-t", ONE_OF_EACH, "--dry-run", "--json").stdout)
    assert [job["target"] for job in plan["jobs"]] == ONE_OF_EACH.split(",")
    assert list(Path().iterdir()) == [Path("k.cl")]


def test_make_reads_the_dependency_file(files, cli):
    files({"k.cl": '#include "a #$.h"\n' + PLAIN, "a #$.h": "", "Makefile": "k.clbin:\n\ttrue\n"})
    cli("build", "k.cl", "-t", "spirv", "-MD")
    up_to_date = ["make", "-q", "-f", "Makefile", "-f", "k.d", "k.clbin"]
    assert subprocess.call(up_to_date) == 0
    os.utime("a #$.h", (2**32, 2**32))
    assert subprocess.call(up_to_date) == 1


def test_a_terminal_gets_a_progress_bar(files):
    files({"k.cl": PLAIN})
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "clkiln", "build", "k.cl", "-t", "spirv"]
    subprocess.run(command, stderr=terminal, check=True, env={**os.environ, "TERM": "xterm"})
    assert b"0/1" in os.read(screen, 4096)


def test_jobs_run_on_any_executor(files):
    files({"k.cl": PLAIN})
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        away = clkiln.build("k.cl", "away", targets=ONE_OF_EACH, executor=pool, cache=False)
    assert away.read_bytes() == clkiln.build("k.cl", targets=ONE_OF_EACH).read_bytes()
