import json

import numpy as np
import pytest

from conformance.cases import CASES, EXPECTED
from tests.runtime.harness import system_pocl

SCALE = """
kernel void scale(float a, global const float *x, global float *y) {
    y[get_global_id(0)] = a * x[get_global_id(0)] + BIAS;
}
kernel void flip(read_only image2d_t in, sampler_t s, write_only image2d_t out) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(out, at, read_imagef(in, s, (int2)(get_image_width(in) - 1 - at.x, at.y)));
}
kernel void wild(global int *p) { p[get_global_id(0) + (1L << 40)] = 1; }
"""
LAUNCH = ("scale", "--global", 4, "--arg", 2, "--arg", "float[4]:range", "--arg", "float[4]")


@pytest.fixture
def bundle(cli, tmp_path):
    (tmp_path / "k.cl").write_text(SCALE)
    cli("build", "k.cl", "-t", "gfx1100,spirv", "-DBIAS=1")
    return "k.clbin"


def test_with_no_driver_it_takes_the_embedded_one(cli, bundle, tmp_path):
    (tmp_path / "none").mkdir()
    no_driver = {"OCL_ICD_VENDORS": f"{tmp_path}/none/"}
    assert cli("run", bundle, *LAUNCH, env=no_driver).stdout == "y: 1.0 3.0 5.0 7.0\n"
    (device,) = json.loads(cli("devices", bundle, "--json", env=no_driver).stdout)["devices"]
    assert device["programs"][0]["chosen"] == "spirv"
    assert "CL_DEVICE_VENDOR_ID" in device["programs"][0]["images"][0]["reason"]


def test_a_driver_that_takes_no_image_installs_nothing(cli, bundle, tmp_path):
    env = system_pocl() | {"CLKILN_TOOLCHAIN": str(tmp_path / "toolchain")}
    assert "no image of k.clbin fits" in cli("run", bundle, *LAUNCH, env=env, status=1).stderr
    assert "k gets no image" in cli("devices", bundle, env=env).stdout
    assert not (tmp_path / "toolchain").exists()


@pytest.mark.parametrize("driver", [dict, system_pocl], ids=["embedded", "installed"])
def test_source_is_built_for_the_device(cli, driver):
    launch = ("k", "--global", 64, "--local", 16, "--offset", 32, "--arg", "int[64]", "--json")
    result = cli("run", CASES / "global_offset.cl", *launch, env=driver())
    assert json.loads(result.stdout)["outputs"] == {"out": EXPECTED["global_offset"]}


def test_images_in_and_out_of_files(cli, bundle, tmp_path):
    np.save(tmp_path / "in.npy", pixels := np.arange(24, dtype=np.float32).reshape(2, 3, 4))
    arguments = ("--arg", "@in.npy", "--arg", "sampler", "--arg", "float4[2,3]")
    cli("run", bundle, "flip", "--global", "3,2", *arguments, "--save", "saved")
    assert np.array_equal(np.load(tmp_path / "saved" / "out.npy"), pixels[:, ::-1])


@pytest.mark.slow
def test_two_builds_are_compared(cli, bundle):
    cli("build", "k.cl", "-t", "spirv", "-DBIAS=1", "-O0", "-o", "same.clbin")
    cli("build", "k.cl", "-t", "spirv", "-DBIAS=(x[get_global_id(0)]<2)", "-o", "other.clbin")
    same = cli("run", bundle, *LAUNCH, "--compare", "same.clbin").stdout
    assert "times as fast as same.clbin" in same and "the outputs match" in same
    other = cli("run", bundle, *LAUNCH, "--compare", "other.clbin", status=1).stdout
    assert "y: 2 values differ; the first is at 2, 5.0 against 4.0" in other


def test_mistakes(cli, bundle):
    assert "did you mean 'scale'" in cli("run", bundle, "scal", "--global", 1, status=1).stderr
    short = cli("run", bundle, *LAUNCH[:5], status=1).stderr
    assert "scale(float a, global float* x, global float* y)" in short.replace("const ", "")
    assert "no device matches" in cli("run", bundle, *LAUNCH, "-d", "fpga", status=1).stderr
    crash = cli("run", bundle, "wild", "--global", 1, "--arg", "int[1]", status=1).stderr
    assert "crashed (Segmentation fault)" in crash
