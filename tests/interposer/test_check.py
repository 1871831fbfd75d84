"""CLKILN_CHECK runs each launch from the bundle's image and from the driver's build."""

import os
import re
import shutil
import subprocess

import pytest

import clkiln
from clkiln.interposer import library
from clkiln.interposer.shipping import BuiltIn, write_folder
from clkiln.interposer.stubs import write_stubs
from tests.interposer.conftest import HERE, run_clkiln
from tests.runtime import harness

pytestmark = pytest.mark.xdist_group("check")

WINDOWS_CC = "x86_64-w64-mingw32-gcc"
SOURCE, OPTIONS = HERE / "checked.cl", "-cl-std=CL3.0"
TINY = """typedef float real;
kernel void k(global real *out) {
#ifdef WRONG
    *out = fabs(0x8p-149f);
#else
    *out = fabs(0x7p-149f);
#endif
}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory, app):
    """With the application, and a bundle whose image is wrong."""
    folder = tmp_path_factory.mktemp("check")
    compile_ = ["cc", HERE / "checked.c", "-o", folder / "checked", "-lOpenCL", "-pthread"]
    subprocess.run(compile_, check=True)
    run_clkiln(folder, "record", "-o", "r", "--", "./checked", SOURCE, OPTIONS)
    clkiln.build(folder / "r/clkiln.toml", folder / "wrong.clbin", options=["-DWRONG"])
    return folder


@pytest.fixture
def run(folder):
    """Gives what the application printed, and the report."""

    def run(steps, source=SOURCE, options=OPTIONS, **more):
        own = {"CLKILN_BUNDLE": "wrong.clbin", "CLKILN_CHECK": "1", **more}
        own = os.environ | own | {"LD_PRELOAD": str(library.cached() / library.LIBRARY)}
        command = ["./checked", source, options, *steps.split()]
        ended = subprocess.run(command, cwd=folder, env=own, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stderr
        return " ".join(ended.stdout.split()), ended.stderr

    return run


def totals(report):
    """Equal, close, unsteady, different and unchecked."""
    line = re.search(r"checked \d+ of .*", report)[0]
    checked, launches, *verdicts = map(int, re.findall(r"\d+", line))
    assert checked == sum(verdicts)
    return *verdicts, launches - checked


def test_the_application_gets_the_driver_s_result_and_the_report_no_data(run, tmp_path):
    assert run("same", CLKILN_CHECK="0") == ("6", "")
    printed, report = run("apart same", CLKILN_CHECK_REPORT=str(tmp_path / "report"))
    assert printed == "5 5"
    written = (tmp_path / "report").read_text()
    assert written == report.replace("clkiln: ", "")
    first, *rest = re.sub(r"shared-\w+", "P", written).splitlines()
    assert re.fullmatch(r"checking bundle \w+; image spirv; device .*; driver Portable .*", first)
    assert rest == [
        "kernel shared of P differs: in launch 2, argument 0 has 1 of 1024 ints wrong; "
        "the driver's build changes 2",
        "kernel shared of P: 1 of 2 launches different",
        "checked 2 of 2 launches: 1 equal, 0 within the tolerance, "
        "0 within the driver's own spread, 1 different",
    ]


@pytest.mark.parametrize(
    ("steps", "result", "verdicts", "said"),
    [
        ("parts host threads", "5 105 100", (22, 0, 0, 0, 0), ""),
        ("same_part", "5", (0, 0, 0, 1, 0), "1 of 256 ints"),
        ("gated callback", "130 5", (1, 0, 0, 2, 0), "argument 1 has"),
        ("cached", "5", (0, 0, 0, 1, 0), ""),
        ("rounded far", "0 0", (0, 1, 0, 1, 0), "launch 2, argument 0 has 1 of 1024 floats"),
        ("cancelled spoilt", "0 0", (0, 0, 1, 1, 0), "launch 2, argument 1 has 1 of 1024 floats"),
        ("reordered unsteady", "4 4", (0, 0, 2, 0, 0), "2 of 2 launches within the driver's"),
        ("beyond", "4", (0, 0, 0, 1, 0), "the driver also disagrees with itself"),
        ("prints", "printed 1 printed 2 2", (0, 0, 0, 0, 2), "not checked, since it may call pr"),
        ("counts", "2", (0, 0, 0, 0, 2), "variables at program scope"),
        ("svm", "5", (0, 0, 0, 0, 1), "shared virtual memory"),
        ("same_host", "5", (0, 0, 0, 0, 1), "share memory"),
        pytest.param("image", "41", (0, 0, 0, 1, 0), "4 of 32 floats", marks=pytest.mark.slow),
    ],
)
def test_each_launch_has_its_verdict(run, steps, result, verdicts, said):
    printed, report = run(steps)
    assert (printed, totals(report)) == (result, verdicts)
    assert said in report


def test_the_tolerance_can_be_changed(run):
    assert totals(run("rounded cancelled", CLKILN_CHECK_TOLERANCE="0")[1]) == (0, 0, 0, 2, 0)
    assert totals(run("far", CLKILN_CHECK_TOLERANCE="1000")[1]) == (0, 1, 0, 0, 0)


def test_a_stub_is_not_passed_as_equal(run, folder, tmp_path):
    (stub,), _ = write_stubs(folder / "wrong.clbin", [SOURCE], tmp_path)
    printed, report = run("same", stub)
    assert (printed, totals(report)) == ("6", (0, 0, 0, 0, 1))
    assert "its source is a stub" in report


@pytest.mark.slow
def test_a_miss_is_not_passed_as_equal(run):
    assert "did not come from the bundle" in run("same", options="-DOTHER_OPTION")[1]


@pytest.mark.slow
def test_exec_adds_up_its_processes_and_fails_on_a_difference(cli, folder, tmp_path):
    def checked(bundle, *steps, status):
        script = "".join(f'"$@" {step}; ' for step in steps)
        command = ["sh", "-c", script or ":", "sh", folder / "checked", SOURCE, OPTIONS]
        return cli("exec", bundle, "--check", "--strict", "--", *command, status=status).stderr

    cli("build", folder / "r/clkiln.toml", "--strip", "-o", "right.clbin")
    every = "same same_part far image gated reordered"
    assert totals(checked("right.clbin", every, "prints", status=0)) == (7, 0, 0, 0, 2)
    assert totals(checked(folder / "wrong.clbin", "apart", "same", status=1)) == (1, 0, 0, 1, 0)
    assert totals(checked("right.clbin", "prints", status=1)) == (0, 0, 0, 0, 2)


@pytest.mark.slow
def test_a_linked_program_and_a_bundle_that_tells_no_effects(cli, app, tmp_path):
    (tmp_path / "k.cl").write_text(
        "int helper(void);\nkernel void k(global int *out) {\n"
        "#ifdef WRONG\n*out = 0;\n#else\n*out = helper();\n#endif\n}\n"
    )
    cli("record", "-o", "r", "--", app, "link", "k.cl", "")
    cli("build", "r/clkiln.toml", "-DWRONG", "-o", "wrong.clbin")
    ended = cli("exec", "wrong.clbin", "--check", "--", app, "link", "k.cl", "", status=1)
    assert (ended.stdout, totals(ended.stderr)) == ("200\n", (0, 0, 0, 1, 0))

    (tmp_path / "k.cl").write_text("kernel void k(global int *out) { *out = N * GAIN + FIXED; }\n")
    command = app, "build", "k.cl", "-DN=2 -DGAIN=.5f -DFIXED=1"
    ended = cli("exec", HERE / "late1.clbin", "--check", "--", *command)
    assert (ended.stdout, totals(ended.stderr)) == ("2\n", (1, 0, 0, 0, 0))


def test_a_stored_bundle_tells_that_small_integers_are_tiny_floats(cli, app, tmp_path):
    """It was built with -DWRONG."""
    (tmp_path / "k.cl").write_text(TINY)
    ended = cli("exec", HERE / "pointees1.clbin", "--check", "--", app, "build", "k.cl", "")
    assert (ended.stdout, totals(ended.stderr)) == ("7\n", (0, 1, 0, 0, 0))


@pytest.mark.slow
def test_on_windows_with_no_python(cli, folder, tmp_path):
    """Wine's own OpenCL.dll leads to the system's PoCL."""
    if not (shutil.which("wine") and shutil.which(WINDOWS_CC)):
        pytest.skip("needs Wine and MinGW")
    words = shutil.copy(SOURCE, tmp_path).rpartition("/")[2], "-cl-std=CL1.2"
    cli("record", "-o", "r", "--", folder / "checked", *words, env=harness.system_pocl())
    cli("build", "r/clkiln.toml", "-DWRONG", "-o", "wrong.clbin")
    write_folder(tmp_path / "lib", BuiltIn(tmp_path / "wrong.clbin", True))
    shutil.copytree(tmp_path / "lib/windows", tmp_path, dirs_exist_ok=True)
    (tmp_path / "CL").symlink_to("/usr/include/CL")
    compiler = WINDOWS_CC, "-I.", "-static", HERE / "checked.c", "OpenCL.dll", "-o", "app.exe"
    subprocess.run(compiler, cwd=tmp_path, check=True)
    variables = harness.clean_environment(tmp_path) | harness.system_pocl()
    variables |= {"WINEPREFIX": str(tmp_path / "wine"), "WINEDEBUG": "-all"}
    variables |= {"WINEDLLOVERRIDES": "opencl=n,b;mscoree,mshtml,winemenubuilder.exe="}
    variables |= {"CLKILN_CHECK": "1", "CLKILN_CHECK_REPORT": "report.txt"}
    with (tmp_path / "printed").open("wb") as file:  # Wine would hold a pipe open
        command = ["wine", "app.exe", *words, "apart", "same", "far"]
        subprocess.run(command, cwd=tmp_path, env=variables, stdout=file, stderr=file, check=True)
    assert re.findall(r"(?m)^\d+$", (tmp_path / "printed").read_text()) == ["5", "5", "0"]
    assert totals((tmp_path / "report.txt").read_text()) == (1, 0, 0, 2, 0)


@pytest.mark.slow
def test_a_launch_is_checked_as_the_version_that_it_takes(cli, folder):
    command = "--", folder / "checked", SOURCE, OPTIONS
    cli("record", "-o", "r", "--launches", *command, "gated")
    cli("build", "r/clkiln.toml", "-DWRONG", "-o", "wrong.clbin")
    said = cli("exec", "wrong.clbin", "--check", *command, "gated", "apart", status=1).stderr
    assert "2 of 3 launches were specialised" in said
    assert totals(said) == (1, 0, 0, 2, 0)
