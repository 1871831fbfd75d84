"""Record, build and exec, on the embedded PoCL."""

import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from tests.interposer.conftest import arguments

LINKED = "int helper(void);\nkernel void k(global int *out) { *out = helper() + N; }\n"
IN_PYTHON = """
import numpy, pyopencl as cl
context = cl.create_some_context(interactive=False)
queue, out = cl.CommandQueue(context), numpy.zeros(1, numpy.int32)
buffer = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, 4)
source = "#include <pyopencl-complex.h>\\nkernel void k(global int *out) { *out = %d; }"
for n in (6, 7):
    kernel = cl.Program(context, source % n).build("-cl-kernel-arg-info").k
    kernel(queue, (1,), None, buffer)
    cl.enqueue_copy(queue, out, buffer)
    print(out[0], kernel.get_arg_info(0, cl.kernel_arg_info.NAME))
"""


def programs(folder):
    return tomllib.loads((folder / "clkiln.toml").read_text())["program"]


@pytest.fixture
def bundle_of(cli):
    def make(*command, build=()):
        recorded = cli("record", "-o", "recording", "--", *command)
        cli("build", "recording/clkiln.toml", "-t", "spirv", "-o", "app.clbin", *build)
        return recorded.stdout

    return make


def test_only_the_same_program_is_a_hit_wherever_it_is_installed(cli, app, installed, bundle_of):
    first = installed("first")
    assert bundle_of(app, *arguments(first)) == "1324\n"
    shutil.rmtree(first)
    moved = cli(
        "exec",
        "app.clbin",
        "--strict",
        "--",
        app,
        *arguments(installed("moved")),
        env={"WITH_BINARY": "1"},
    )
    assert moved.stdout == "1324\n"
    assert "1 build answered from app.clbin, 0 missed" in moved.stderr
    source = (installed("moved") / "k.cl").read_text()
    others = [
        (installed("a"), 5, 1325, "only this build has -DN=5; only the recorded one has 1 option"),
        (installed("b", **{"far.h": "#define FAR 30\n"}), 4, 1334, "the header ../far.h differs"),
        (
            installed("c", **{"parts/computed.h": "#define COMPUTED 500\n"}),
            4,
            1524,
            "computed.h differs",
        ),
        (
            installed("d", **{"k.cl": source.replace("+ N", "- N")}),
            4,
            1316,
            "its source is another",
        ),
    ]
    for folder, n, result, cause in others:
        missed = cli("exec", "app.clbin", "--", app, *arguments(folder, n))
        assert missed.stdout == f"{result}\n"
        assert "0 builds answered from app.clbin, 1 missed" in missed.stderr
        log = cli(
            "exec", "app.clbin", "--strict", "--", app, *arguments(folder, n), status=2
        ).stdout
        assert log.startswith("error -11: ")
        assert "the nearest program is k-" in log
        assert cause in log


def test_a_header_that_newly_shadows_another_is_a_miss(cli, app, installed, bundle_of, tmp_path):
    bundle_of(app, *arguments(folder := installed("app")))
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/near.h").write_text("#error in the current folder")
    assert (
        "sub/near.h differs"
        in cli("exec", "app.clbin", "--strict", "--", app, *arguments(folder), status=2).stdout
    )


def test_the_bundle_s_code_runs_and_an_edited_source_answers_to_itself(
    cli, app, installed, bundle_of, tmp_path
):
    bundle_of(app, *arguments(folder := installed("app")), build=["-UN", "-DN=9"])
    assert cli("exec", "app.clbin", "--", app, *arguments(folder)).stdout == "1329\n"
    (recorded,) = (tmp_path / "recording").glob("*.cl")
    recorded.write_text(recorded.read_text().replace("+ N", "* N"))
    cli("build", "recording/clkiln.toml", "-t", "spirv", "-o", "app.clbin")
    assert cli("exec", "app.clbin", "--", app, *arguments(folder)).stdout == "1324\n"


@pytest.mark.slow
def test_compile_and_link(cli, app, bundle_of, tmp_path):
    (tmp_path / "k.cl").write_text(LINKED)
    command = app, "link", "k.cl", "-DN=3"
    assert bundle_of(*command) == "203\n"
    assert cli("exec", "app.clbin", "--strict", "--", *command).stdout == "203\n"
    other = {"GIVEN": "#define GAIN 200\n"}
    assert cli("exec", "app.clbin", "--", *command, env=other).stdout == "403\n"
    assert cli("exec", "app.clbin", "--", *command[:-1], "-DN=4").stdout == "204\n"
    refused = cli("exec", "app.clbin", "--strict", "--", *command, env=other, status=2).stdout
    assert "error -17: " in refused
    assert "given to clCompileProgram differ" in refused
    assert cli("exec", "--compile", "--", *command, env=other).stdout == "403\n"


@pytest.mark.slow
def test_runs_threads_and_children_add_up_and_a_kill_loses_nothing(cli, app, installed, tmp_path):
    folder = installed("app")
    cli("record", "-o", "r", "--", app, *arguments(folder, 5), env={"THEN_DIE": "1"}, status=137)
    assert len(programs(tmp_path / "r")) == 1
    script = '"$@" & "$@" & wait'
    said = cli(
        "record", "-o", "r", "--", "sh", "-c", script, "sh", app, *arguments(folder, 0, "threads")
    )
    assert "recorded 2 new programs" in said.stderr
    again = cli("record", "-o", "r", "--", app, *arguments(installed("elsewhere"), 5))
    assert "0 new programs in r, and saw 1" in again.stderr
    assert len(programs(tmp_path / "r")) == 3


@pytest.mark.slow
def test_pyopencl(cli, bundle_of):
    command = sys.executable, "-c", IN_PYTHON
    assert bundle_of(*command) == "6 out\n7 out\n"
    for way in (["app.clbin", "--strict"], ["--compile"]):
        ran = cli("exec", *way, "--", *command, env={"PYOPENCL_NO_CACHE": "0"})
        assert ran.stdout == "6 out\n7 out\n"
    assert "compiled 2 programs, refused 0" in ran.stderr


def test_compile_gives_clkiln_s_errors_and_leaves_no_kernel_to_the_driver(cli, app, tmp_path):
    (tmp_path / "k.cl").write_text("kernel void k(global int *out) {\n*out = nothing; }")
    ran = cli("exec", "--compile", "--", app, "build", "k.cl", "", status=2)
    error = ":2:8: error: use of undeclared identifier 'nothing'"
    assert error in ran.stdout and error in ran.stderr  # as an application may not show its log
    script = "import pyopencl as cl; cl.Program(cl.create_some_context(0), 'int f();').build()"
    assert (
        "left 1 to the driver"
        in cli("exec", "--compile", "--", sys.executable, "-c", script).stderr
    )


def test_pyopencl_survives_a_refused_link(cli):
    script = """
import gc, pyopencl as cl
context = cl.create_some_context(0)
part = cl.Program(context, "int f(); kernel void k(global int *o) { *o = f(); }").compile()
try: cl.link_program(context, [part])
except cl.Error as error: print(error)
gc.collect()
"""
    assert (
        "LINK_PROGRAM_FAILURE"
        in cli("exec", "--compile", "--", sys.executable, "-c", script).stdout
    )


def test_stubs_stand_for_the_files(cli, app, installed, bundle_of, tmp_path):
    bundle_of(
        app, *arguments(folder := installed("app", **{"notes.txt": "no kernel", "unused.cl": ""}))
    )
    said = cli("stubs", "app.clbin", folder, "-o", "shipped").stdout
    assert "5 stubs" in said
    assert "lacks 1 file of those" in said
    shipped = tmp_path / "shipped"
    assert len((shipped / "k.cl").read_text().splitlines()) == 1
    assert cli("exec", "app.clbin", "--strict", "--", app, *arguments(shipped)).stdout == "1324\n"
    (shipped / "far.h").unlink()
    assert cli("exec", "app.clbin", "--strict", "--", app, *arguments(shipped)).stdout == "1324\n"
    alone = cli("exec", "app.clbin", "--", app, *arguments(shipped, 5), status=2).stdout
    assert "only this build has -DN=5" in alone
    assert "is not a stub" in cli("stubs", "app.clbin", folder, "-o", folder, status=1).stderr


def test_it_says_what_it_could_not_see(cli, app, installed, tmp_path):
    assert "true made no OpenCL call" in cli("record", "-o", "r", "--", "true").stderr
    loaded = cli(
        "record", "-o", "r", "--", app, *arguments(installed("app")), env={"WITH_BINARY": "1"}
    )
    assert "1 program came from binaries" in loaded.stderr
    assert (
        "cannot run nothing-such" in cli("record", "-o", "r", "--", "nothing-such", status=1).stderr
    )
    assert "cannot read none.clbin" in cli("exec", "none.clbin", "--", "true", status=1).stderr
    (tmp_path / "clkiln.toml").write_text('sources = "k.cl"')
    assert "is not a recording" in cli("record", "-o", ".", "--", "true", status=2).stderr


def test_a_recording_of_format_1_still_answers(cli, app, installed):
    stored = Path(__file__).with_name("format1")
    command = app, *arguments(installed("app"))
    cli("build", stored / "clkiln.toml", "-t", "spirv", "-o", "new.clbin")
    for bundle in ("new.clbin", stored / "recorded.clbin"):
        assert cli("exec", bundle, "--strict", "--", *command).stdout == "1324\n"
    assert (
        cli("record", "-o", "r", "--as", stored / "device.json", "--", app, "name").stdout
        == "gfx1100\n"
    )
