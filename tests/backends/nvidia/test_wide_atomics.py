import re


def test_64_bit_atomics_have_the_32_bit_names_too_as_in_the_driver(cli, tmp_path):
    (tmp_path / "k.cl").write_text(
        "kernel void k(global ulong *wide, local long *near, global int *narrow) {\n"
        "    *narrow = atomic_cmpxchg(wide, 1, 2) + atomic_max(near, -3) + atomic_inc(narrow); }"
    )
    cli("build", "k.cl", "-t", "sm_90", "--emit", "ptx")
    (ptx,) = (path.read_text() for path in tmp_path.glob("*.ptx"))
    assert sorted(re.findall(r"atom\S*\.(\w+\.\w\d\d)", ptx)) == ["add.u32", "cas.b64", "max.s64"]
