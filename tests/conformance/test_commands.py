"""The suites from end to end, on the embedded PoCL and with no third-party file."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from conformance.corpus import Source
from conformance.folder import Folder

ROOT = Path(__file__).parents[2]
DOUBLING = """/*!
[config]
kernel_name: twice
[test]
global_size: 2 0 0
arg_out: 0 buffer int[2] 6 0
arg_in: 1 buffer int[2] 3 0
!*/
kernel void twice(global int *out, global int *in) { int i = get_global_id(0); BODY; }
"""


def tool(*arguments):
    clkiln = Path(sys.executable).with_name("clkiln")
    command = [clkiln, "toolchain", "exec", "--", sys.executable, "-m", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)


def verdicts(path):
    records = map(json.loads, path.read_text().splitlines())
    return {(record["name"], record["target"]): record["verdict"] for record in records}


@pytest.mark.slow
def test_piglit_finds_an_image_that_is_wrong_or_missing(tmp_path):
    right = DOUBLING.replace("BODY", "out[i] = 2 * in[i]")
    texts = {
        "right": right,
        "wrong": DOUBLING.replace("BODY", "out[i] = 3 * in[i]"),
        "unwritten": DOUBLING.replace("BODY", "if (in[i]) out[i] = 2 * in[i]"),
        "unbuilt": DOUBLING,
    }
    for name, text in texts.items():
        (tmp_path / f"{name}.cl").write_text(text)
    folder = Folder(tmp_path / "built")
    assert folder.build([Source(n, tmp_path / f"{n}.cl") for n in texts], ["spirv"], 1) == 1
    for name in texts:
        folder.source(name).path.write_text(right)

    run = ("conformance.piglit", "run", folder.root, "-p", "PoCL")
    first = tool(*run, "-o", tmp_path / "first.jsonl")
    assert (first.returncode, first.stdout.splitlines()[-1]) == (1, "3 regressions")
    found = verdicts(tmp_path / "first.jsonl")
    assert {name for name in texts if found[name, "spirv"] == "pass"} == {"right"}

    second = tool(*run, "-k", "right", "--baseline", tmp_path / "first.jsonl")
    assert second.returncode == 0, second.stderr
    assert verdicts(folder.root / "results.jsonl") == {("right", "spirv"): "pass"}


@pytest.mark.parametrize(
    ("suite", "name", "options"),
    [
        ("conformance.cases", "printf", []),
        ("benchmarks.kernels", "scan", ["--shrink", "65536", "--rounds", "1"]),
    ],
)
def test_a_built_folder_runs_after_it_has_moved(tmp_path, suite, name, options):
    built = tool(suite, "build", tmp_path / "here", "-t", "spirv", "-k", name)
    assert built.returncode == 0, built.stdout + built.stderr
    folder = (tmp_path / "here").rename(tmp_path / "there")
    ran = tool(suite, "run", folder, "-p", "PoCL", *options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert verdicts(folder / "results.jsonl") == {(name, "spirv"): "pass"}


def test_piglit_s_build_fails_unless_the_target_lacks_what_a_file_needs(tmp_path):
    needs = {
        "broken": "require_device_extensions: cl_khr_fp64",
        "extension": "require_device_extensions: cl_unheard_of",
        "images": "need_image_support: true",
    }
    corpus = tmp_path / "clkiln-corpus/piglit/0"
    corpus.mkdir(parents=True)
    for name, need in needs.items():
        (corpus / f"{name}.cl").write_text(DOUBLING.replace("[test]", f"{need}\n[test]"))

    def build(names):
        command = [
            "-m",
            "conformance.piglit",
            "build",
            tmp_path / "out",
            "-t",
            "gfx942",
            "-k",
            names,
        ]
        env = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
        result = subprocess.run(
            [sys.executable, *command], cwd=ROOT, env=env, capture_output=True, text=True
        )
        return result.returncode, result.stdout.splitlines()[-1]

    apart = "1 need cl_unheard_of, 1 need __opencl_c_images"
    assert build("extension|images") == (0, f"gfx942: 0 failed, {apart}")
    assert build(".") == (1, f"gfx942: 1 failed, {apart}")
