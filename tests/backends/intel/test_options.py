import functools
import os
import shutil
from pathlib import Path

import pytest

import clkiln
from clkiln import cts
from clkiln.backends.intel import elf, measure, zebin
from conformance.runtimes.gpus import Gpu
from tests.backends.runtime_queries import answers_for
from tests.cli.test_offline_compiler import describe
from tests.compiler.kernels import PLAIN, images

MATRICES = """
__attribute__((intel_reqd_sub_group_size(8)))
kernel void k(global int8 *a, global float8 *sums, local uint *tile) {
    int i = get_global_id(0);
    sums[i] = intel_sub_group_bf16_bf16_matrix_mad_k16(a[i], a[i + 8], sums[i]);
    a[i].x = intel_convert_bfloat16_as_ushort(sums[0].x) + intel_sub_group_block_read(tile);
}
"""


def built(text, *options, target="intel-acm-g10"):
    Path("k.cl").write_text(text)
    (image,) = images(clkiln.build("k.cl", targets=target, options=options)).values()
    return image


@pytest.mark.parametrize("prefix", ["", "--driver-option="])
def test_an_option_reaches_intels_compiler(prefix):
    large = built(PLAIN, f"{prefix}-cl-intel-256-GRF-per-thread")
    details = [measure.resources(one)["k"].details for one in (built(PLAIN), large)]
    assert [each["grf_count"] for each in details] == [128, 256]


def test_large_buffers_are_reached_by_address():
    def modes(*options):
        image = built(PLAIN, *options, target="intel-tgllp")
        rows = zebin.kernel_info(elf.read(image))["k"]["payload_arguments"]
        return {row["addrmode"] for row in rows if "addrmode" in row}

    assert "stateless" not in modes()
    assert "stateless" in modes("-cl-intel-greater-than-4GB-buffer-required")


def test_matrices_become_systolic_instructions_where_there_are_any(cli):
    Path("k.cl").write_text(MATRICES)
    cli("build", "k.cl", "-t", "intel-acm-g10", "--emit", "asm")
    assert "dpas" in Path("k.intel-acm-g10.asm").read_text()
    assert "k.cl:5:15: error" in cli("build", "k.cl", "-t", "intel-tgllp", status=1).stderr


def test_a_builtin_that_intels_compiler_lacks_is_refused_at_its_line():
    source = (
        "__attribute__((overloadable)) int intel_nothing(int);\nkernel void k(global int *o) {\n"
    )
    with pytest.raises(clkiln.BuildError, match=r"k\.cl:3:\d+: error: .*intel_nothing"):
        built(source + "*o = intel_nothing(*o); }")


@pytest.mark.slow
def test_the_khronos_suite_gets_no_attributes(tmp_path):
    Path("k.cl").write_text(
        "__attribute__((reqd_work_group_size(4, 2, 1), vec_type_hint(int)))" + PLAIN
    )
    info = describe(tmp_path, NAME="Intel(R) Arc(TM) A770 Graphics")
    cts.compile_file("k.cl", "out", info, "binary", None, ())
    gpu = Gpu("intel-oldstable", "intel-acm-g10")
    gpu.runtime.install()
    answered = gpu.ask(functools.partial(answers_for, gpu, Path("out").read_bytes()))["k"]
    assert (answered["attributes"], answered["required size"]) == ([], (4, 2, 1))


def test_a_crash_of_the_optimiser_costs_only_the_optimising(cli, tmp_path):
    (wrapper := tmp_path / "ocloc").write_text(
        '#!/bin/sh\ncase "$*" in *opt-disable*) ;; *job.spv*) kill -SEGV $$;; esac\n'
        f'exec {shutil.which("ocloc")} "$@"\n'
    )
    wrapper.chmod(0o755)
    Path("k.cl").write_text(PLAIN)
    said = cli(
        "build", "k.cl", "-t", "intel-tgllp", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    )
    assert "built it without its optimiser instead" in said.stderr
