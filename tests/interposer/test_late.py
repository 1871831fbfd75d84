"""A recorded application gives the late values itself, in its own options."""

import subprocess
from pathlib import Path

import pytest

from clkiln.compiler.recorded.late import literal_type

SOURCE = "kernel void k(global int *out) { *out = N * GAIN + FIXED; }\n"


@pytest.mark.slow
def test_record_suggests_them_and_exec_takes_them(cli, app, tmp_path):
    (tmp_path / "k.cl").write_text(SOURCE)
    for options in ("-DN=4 -DGAIN=1.5f -DFIXED=1", "-DN=6 -DGAIN=2.f -DFIXED=1"):
        said = cli("record", "-o", "r", "--", app, "build", "k.cl", options).stderr
    suggestion = 'late = ["GAIN:float", "N:int"]'
    assert suggestion in said
    project = tmp_path / "r/clkiln.toml"
    project.write_text(f"{suggestion}\n{project.read_text()}")
    cli("build", project, "-t", "spirv", "--strip", "-o", "app.clbin")

    def run(options, bundle="app.clbin", status=0):
        return cli("exec", bundle, "--strict", "--", app, "build", "k.cl", options, status=status)

    assert run("-D N=-0x10 -DGAIN=(2.5e0f) -DFIXED=1").stdout == "-39\n"
    assert (
        run("-DN=2 -DGAIN=.5f -DFIXED=1", Path(__file__).with_name("late1.clbin")).stdout == "2\n"
    )
    # Another type, or an expression, could compute something else.
    for other in ("-DN=4u -DGAIN=2.f", "-DN=4 -DGAIN=2", "-DN=4 -DGAIN=2.0", "-DN=1+3 -DGAIN=2.f"):
        assert "the options differ" in run(f"{other} -DFIXED=1", status=2).stderr

    project.write_text(project.read_text().replace("N:int", "N:long"))
    assert "-DN=4, whose type is int" in cli("build", project, "-t", "spirv", status=2).stderr


@pytest.mark.parametrize(
    ("text", "type_"),
    {
        "7": "int",
        "(-7)": "int",
        "2147483648": "long",
        "0x80000000": "uint",
        "7UL": "ulong",
        "1e3": "double",
        "1.f": "float",
        "0x1p3f": "float",
        "0xff": "int",
        "": "",
        "1f": "",
        "-1u": "",
        "inf": "",
        "(7": "",
        "1.0h": "",
        "true": "",
        "--7": "",
    }.items(),
)
def test_a_number_has_the_type_that_c_gives_it(text, type_):
    assert literal_type(text) == type_


@pytest.mark.slow
def test_a_single_precision_constant_is_rounded_twice_as_the_driver_does(cli, app, tmp_path):
    (tmp_path / "k.cl").write_text("kernel void k(global int *out) { *out = as_int(G) & 1; }\n")
    start = app, "build", tmp_path / "k.cl"
    cli("record", "-o", "r", "--", *start, "-cl-single-precision-constant -DG=1.5")
    cli("build", "r/clkiln.toml", "--late", "G:float", "-o", "app.clbin")
    for suffix, last_bit in (("", "0\n"), ("f", "1\n")):  # a double has it halfway between floats
        command = *start, f"-cl-single-precision-constant -DG=1.00000005960464478{suffix}"
        assert subprocess.check_output(command, text=True) == last_bit
        assert cli("exec", "app.clbin", "--strict", "--", *command).stdout == last_bit
