import pytest

import clkiln
from benchmarks.build.baseline import machine_code
from clkiln.backends.amd import code_object
from clkiln.backends.amd.targets import PROCESSORS
from tests.compiler.kernels import images

BRANCHING = """
_Static_assert(__AMDGCN_WAVEFRONT_SIZE__ == WAVE, "the macro follows the option");
kernel void k(global int *o) {
    for (int i = get_global_id(0); o[i] > 3; i += 7) o[i] = get_max_sub_group_size();
}
"""


@pytest.mark.parametrize(
    ("target", "options", "wave", "spans_two_units"),
    [
        ("gfx1100", "", 32, True),
        ("gfx1100", "-mwavefrontsize64", 64, True),
        ("gfx1201", "-mwavefrontsize64 -mcumode", 64, False),
        ("gfx1030", "-mwavefrontsize64 -mcumode -mno-wavefrontsize64", 32, False),
        ("gfx906", "-mno-wavefrontsize64 -mno-cumode", 64, False),
    ],
)
def test_the_options_set_the_modes(tmp_path, target, options, wave, spans_two_units):
    (tmp_path / "k.cl").write_text(BRANCHING)
    options = f"{options} -DWAVE={wave}"
    built = clkiln.build(tmp_path / "k.cl", tmp_path / "k", targets=target, options=options)
    allocation = code_object.allocations(images(built)["k", target], PROCESSORS[target])["k"]
    assert (allocation.wave_size, allocation.spans_two_units) == (wave, spans_two_units)


def test_wave64_code_comes_back_from_each_listing(cli, tmp_path):
    (tmp_path / "k.cl").write_text(BRANCHING)
    cli("build", "k.cl", "-t", "gfx1100", "-mwavefrontsize64", "-DWAVE=64", "--emit", "asm,ll")
    cli("extract", "k.clbin", "-t", "gfx1100", "--emit", "asm", "-o", "extracted.s")
    wanted = machine_code(images(tmp_path / "k.clbin")["k", "gfx1100"])
    for listing in ("k.gfx1100.s", "k.gfx1100.ll", "extracted.s"):
        again = clkiln.build(tmp_path / listing, tmp_path / "again")
        assert machine_code(*images(again).values()) == wanted, listing


def test_each_vendors_options_reach_only_its_own(tmp_path):
    def built(*options):
        targets = "gfx1100,intel-acm-g10,sm_90,spirv"
        return images(clkiln.build(source, tmp_path / "k", targets=targets, options=options))

    (source := tmp_path / "k.cl").write_text("kernel void k(global int *o) { *o = 1; }")
    plain, changed = built(), built("-mwavefrontsize64", "-cl-intel-256-GRF-per-thread")
    assert {name[1] for name in plain if plain[name] != changed[name]} == {
        "gfx1100",
        "intel-acm-g10",
    }
