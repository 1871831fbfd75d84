"""C++ for OpenCL 2021."""

import json
from pathlib import Path

import numpy as np
import pytest

import clkiln
from conformance.launch import Buffer, Launch, run_once

EXAMPLE = Path(__file__).parents[2] / "examples/modern/normalise.clcpp"
PROGRAM = """\
namespace shapes {
struct Base { int sides; int corners() const { return sides; } };
template <int N> struct SecretPolygon : Base {
    SecretPolygon() : Base{N} {}
    int operator*(int by) const { return corners() * by; }
};
}
struct Counted { int &count; ~Counted() { count += 100; } };
constexpr int square(int x) { return x * x; }
constexpr constant int nine = square(3);
kernel void k(global int *out)
{
    int i = get_global_id(0), total = 0;
    shapes::SecretPolygon<5> five;
    { Counted guard{total}; }
    auto add = [&](auto x) { total += max(x, decltype(x)(1)); };
    add(five * i), add(2.0f), add(nine);
    out[i] = total;
}
"""


@pytest.mark.parametrize(
    ("name", "target", "options"),
    [("k.clcpp", "spirv", "--strip"), ("k.cl", "cpu", "-cl-std=CLC++2021 -O0")],
)
def test_it_runs(tmp_path, pocl, name, target, options):
    (tmp_path / name).write_text(PROGRAM)
    bundle = clkiln.build(tmp_path / name, tmp_path / "k.clbin", targets=target, options=options)
    launch = Launch("k", (3,), None, [Buffer(np.zeros(3, np.int32), True)])
    (out,) = run_once(pocl, clkiln.load(pocl.context, bundle), launch)
    assert out.tolist() == [112, 116, 121]


def test_it_is_stripped_and_analysed_for_every_vendor(cli, tmp_path):
    (tmp_path / "k.clcpp").write_text(PROGRAM)
    cli("build", "k.clcpp", EXAMPLE, "-t", "gfx1100,sm_90,intel-tgllp,spirv", "--strip", "-O0")
    stored = (tmp_path / "kernels.clbin").read_bytes()
    assert [word for word in (b"SecretPolygon", b"shapes", b"Share") if word in stored] == []
    report = cli("analyze", EXAMPLE, "-t", "gfx1100,sm_90", "--json").stdout
    assert json.dumps(json.loads(report)).count('"normalise"') >= 2


@pytest.mark.parametrize(
    "variable",
    ["struct S { int x; S() { x = get_work_dim(); } };", "struct S { int x; ~S() { x = 1; } };"],
)
def test_a_constructor_that_no_driver_would_run_is_an_error(cli, tmp_path, variable):
    (tmp_path / "k.clcpp").write_text(
        f"{variable}\nS s;\nkernel void k(global int *o) {{ *o = s.x; }}"
    )
    said = cli("build", "k.clcpp", "-t", "sm_90,gfx1100,spirv", "-k", status=1).stderr
    assert said.count("error:") == 1
    assert "k.clcpp:2:" in said
    assert "no driver runs the constructor or destructor" in said


def test_what_reads_only_c_says_so(cli, tmp_path, pocl):
    (tmp_path / "k.clcpp").write_text(PROGRAM)
    build = "build", "k.clcpp", "-t", "gfx1100", "--embed-source"
    assert "reads only OpenCL C" in cli(*build, "--obfuscate", status=1).stderr
    checking = "check", "k.clcpp", "k", "--global", 3, "--arg", "int[3]"
    assert "oclgrind reads no C++" in cli(*checking, status=1).stderr
    cli(*build)
    with pytest.raises(clkiln.LoadError, match="cl_ext_cxx_for_opencl"):
        clkiln.load(pocl.context, tmp_path / "k.clbin")


@pytest.mark.slow
def test_gdb_stops_in_a_method(cli, tmp_path):
    (tmp_path / "k.clcpp").write_text(PROGRAM)
    steps = "break k.clcpp:5\ncontinue\ncontinue\nprint by\nprint this->sides\nbacktrace 2\n"
    said = cli("debug", "k.clcpp", "k", "--global", 3, "--arg", "int[3]", input=steps).stdout
    assert "$1 = 1" in said
    assert "$2 = 5" in said
    assert "operator* (this=" in said
