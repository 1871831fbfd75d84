"""AMD's own runtime, from Debian's stable suite. It compiles and loads, and runs nothing."""

import functools
import subprocess
import sys

import pytest

import clkiln
from clkiln import cts
from clkiln.backends.amd import code_object
from clkiln.bundle.reader import Bundle
from conformance.cases import case_sources
from conformance.corpus import Source
from conformance.runtimes import language, loading
from conformance.runtimes.gpus import Gpu
from tests.backends.extensions.test_language import NATIVE
from tests.backends.runtime_queries import answers_for
from tests.cli.test_offline_compiler import describe
from tests.compiler.kernels import images
from tests.compiler.test_cpp import EXAMPLE

pytestmark = pytest.mark.xdist_group("rocm")

LOCAL = "kernel void k(global int *o, local int *l) { l[o[0]] = 1; o[1] = l[o[2]]; }"
ENQUEUE = """
kernel void k(global int *o) {
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(4), ^{ *o = 1; });
}
kernel void piped(read_only pipe int p, global int *o) { read_pipe(p, o); }
"""


@pytest.fixture(scope="module")
def gpu():
    made = Gpu("rocm-stable", "gfx1100")
    made.runtime.install()
    return made


def hidden_arguments(bundle):
    (image,) = images(bundle).values()
    return {row[".value_kind"] for row in code_object.kernel_notes(image)[0][".args"]}


def test_the_cases_answer_as_from_source_through_both_loaders(gpu):
    outcomes = loading.compare(gpu, case_sources(), 1)
    assert {name: one.detail for name, one in outcomes.items() if one.verdict != "pass"} == {}
    assert sum("only ours builds" in one.figures for one in outcomes.values()) == 1  # loose C


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (LOCAL, "-O0"),
        (LOCAL, "-mwavefrontsize64"),
        (LOCAL, "-cl-std=CL2.0"),
        (ENQUEUE, "-cl-std=CL2.0"),
    ],
    ids=["unoptimised", "wave64", "opencl 2", "enqueue"],
)
def test_the_runtime_counts_only_the_users_arguments(gpu, tmp_path, text, options):
    (tmp_path / "k.cl").write_text(text)
    built = clkiln.build(tmp_path / "k.cl", tmp_path / "k", targets="gfx1100", options=options)
    (image,) = images(built).values()
    answered = gpu.ask(functools.partial(answers_for, gpu, image))
    assert answered["k"]["argument count"] == (2 if text == LOCAL else 1)
    for_enqueue = {"hidden_completion_action", "hidden_default_queue"}
    assert for_enqueue & hidden_arguments(built) == (set() if text == LOCAL else for_enqueue)


def test_a_difference_is_found(gpu, tmp_path):
    """Only our compiler defines the macro."""
    extra = "\n#ifdef __gfx1100__\n, int extra\n#endif\n"
    (tmp_path / "k.cl").write_text(LOCAL.replace("*l)", f"*l{extra})"))
    (outcome,) = loading.compare(gpu, [Source("k", tmp_path / "k.cl")], 1).values()
    assert outcome.failed
    assert "k: argument count is 3, and from source 2" in outcome.detail


@pytest.mark.parametrize(
    ("options", "is_uniform"),
    [("", True), ("-cl-std=CL2.0", False), ("-cl-std=CL3.0 -cl-uniform-work-group-size", True)],
)
def test_the_runtime_is_told_of_uniform_work_groups(tmp_path, options, is_uniform):
    (tmp_path / "k.cl").write_text(LOCAL)
    built = clkiln.build(tmp_path / "k.cl", tmp_path / "k", targets="gfx906", options=options)
    with Bundle.open(built) as bundle:
        stored = bundle.program().images[0].image.build_options
    assert stored == ("-cl-std=CL2.0 -cl-uniform-work-group-size" if is_uniform else "")


@pytest.mark.slow
def test_the_macros_are_the_runtimes(gpu):
    found = language.differences(gpu, "CL2.0")
    assert found["__OPENCL_VERSION__"] == ("200", "210")
    assert language.unlisted(gpu, found) == {}


def test_the_offline_devices_compile_with_amds_options(gpu, tmp_path):
    # Children are started through `sys.executable`, and need the runtime's C library too.
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec {" ".join(gpu.runtime.command(sys.executable))} "$@"\n')
    python.chmod(0o755)
    script = f"import sys; sys.executable = {str(python)!r}; import runpy; "
    script += "runpy.run_module('clkiln', run_name='__main__')"

    def clkiln_(*words):
        command = [sys.executable, "-c", script, *words, "--offline-devices"]
        return subprocess.check_output(command, cwd=tmp_path, env=gpu.environment(), text=True)

    (row,) = (line for line in clkiln_("targets").splitlines() if " gfx1100 (offline" in line)
    (tmp_path / "k.cl").write_text(LOCAL)
    clkiln_("build", "k.cl", "-t", row.split()[0], "-mwavefrontsize64", "-cl-intel-gtpin-rera")
    (image,) = images(tmp_path / "k.clbin").values()
    assert code_object.kernel_notes(image)[0][".wavefront_size"] == 64


def test_the_khronos_suite_gets_no_hints(gpu, tmp_path):
    hints = "__attribute__((vec_type_hint(int4), work_group_size_hint(4, 1, 1))) "
    (tmp_path / "k.cl").write_text(hints + LOCAL)
    info = describe(tmp_path, NAME="gfx1100")
    cts.compile_file(str(tmp_path / "k.cl"), str(tmp_path / "out"), info, "binary", None, ())
    answered = gpu.ask(functools.partial(answers_for, gpu, (tmp_path / "out").read_bytes()))
    assert answered["k"]["attributes"] == []


def test_an_image_loads_with_its_late_values(gpu, tmp_path):
    (tmp_path / "k.cl").write_text("kernel void k(global int *o) { *o = W; }")
    built = clkiln.build(tmp_path / "k.cl", tmp_path / "k", targets="gfx1100", late="W:int")
    with Bundle.open(built) as bundle:
        image = bundle.read_with_values(bundle.program().images[0], None, {"W": 5})
    assert gpu.ask(functools.partial(answers_for, gpu, image))["k"]["argument count"] == 1


def test_images_with_extensions_load(gpu, tmp_path):
    (tmp_path / "k.cl").write_text(NATIVE)
    for source, kernel in ((tmp_path / "k.cl", "k"), (EXAMPLE, "normalise")):
        (image,) = images(clkiln.build(source, tmp_path / "out", targets="gfx1100")).values()
        assert gpu.ask(functools.partial(answers_for, gpu, image))[kernel]["argument count"] == 3
