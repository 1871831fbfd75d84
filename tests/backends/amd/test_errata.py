"""What shows of LLVM's faults in the listing. tests/faults has the same kernels' results."""

WRAPPING_INDEX = """
kernel void k(global int *x, short step) {
    short a = x[get_local_id(0)] + step, b = a + step;
    *x = x[a] + x[b] + x[(short)(b + step)];
}
"""


def test_a_wrapping_index_is_summed_in_its_own_width(cli, tmp_path):
    (tmp_path / "k.cl").write_text(WRAPPING_INDEX)
    cli("build", "k.cl", "-t", "gfx1100", "--emit", "asm")
    (listing,) = tmp_path.glob("k.gfx1100.*")
    assert listing.read_text().count("v_add_nc_u16") == 3
