import numpy as np
import pytest

from conformance.isolation import Outcome
from conformance.launch import Local
from conformance.piglit.baseline import compare, read_baseline
from conformance.piglit.block import Block, Expectation
from conformance.piglit.verdict import as_piglit, as_written

BLOCK = r"""/*!
[config]
kernel_name: first   # a comment
dimensions: 2
global_size: 4 2 0
build_options: -cl-denorms-are-zero
[test]
arg_out: 1 buffer float3[2] 0x1p-1 -inf 3 \ # continued
                            4 5 6 tolerance 2 ulp
arg_in: 0 char2 -1 0xFE
arg_in: 2 buffer long[2] NULL
[test]
kernel_name: second
global_offset: 9 8 7
arg_out: 0 buffer uint[3] repeat 7 8
arg_in: 0 buffer uint[3] 1 2 3
!*/"""


def test_a_block_becomes_launches():
    block = Block(BLOCK)
    first, second = block.subtests()
    assert block.options() == ("-cl-denorms-are-zero", "-cl-std=CL1.2")
    assert (first.launch.kernel, first.launch.global_size) == ("first", (4, 2))
    assert first.launch.local_size == (1, 1)
    value, output, local = first.launch.arguments
    assert value.tobytes() == b"\xff\xfe"
    assert output.data.tobytes() == b"\xa5" * 32
    assert local == Local(16)
    assert first.expected[0].values.tolist() == [[0.5, -np.inf, 3], [4, 5, 6]]
    assert (first.expected[0].tolerance, first.expected[0].in_ulp) == (2, True)
    assert (second.launch.kernel, second.launch.offset) == ("second", (9, 8))
    assert second.launch.arguments[0].data.ravel().tolist() == [1, 2, 3]
    assert second.expected[0].values.ravel().tolist() == [7, 8, 7]


def test_an_unknown_key_is_not_ignored():
    with pytest.raises(ValueError, match="expect_test_fail"):
        Block("/*!\n[config]\nexpect_test_fail: true\n!*/")


@pytest.mark.parametrize(
    ("got", "wanted", "piglit", "written"),
    [
        (1 + 2**-22, 1, True, True),
        (1 + 3 * 2**-23, 1, False, False),
        (np.nan, 1, False, False),
        (1, np.nan, True, False),
        (np.nan, np.nan, True, True),
        (np.inf, np.inf, True, True),
        (0, np.inf, True, False),
        (np.nan, np.inf, False, False),
    ],
)
def test_two_ulp_by_both_readings(got, wanted, piglit, written):
    expected = Expectation(np.float32([wanted]), 2, in_ulp=True)
    assert as_piglit(np.float32([got]), expected).all() == piglit
    assert as_written(np.float32([got]), expected).all() == written


def test_64_bit_integers_compare_exactly():
    assert not as_piglit(np.uint64([2**64 - 1]), Expectation(np.uint64([2**64 - 2]))).any()


@pytest.mark.parametrize("verdict", ["fail", "crash", "timeout", "skip"])
def test_only_a_file_that_passes_from_source_can_regress(tmp_path, capsys, verdict):
    path = tmp_path / "baseline.tsv"
    path.write_text("# a comment\nfail\tbad.cl\n")
    results = read_baseline(path, ["good.cl", "bad.cl"], "any device")
    results |= {(name, "spirv"): Outcome(verdict) for name, _ in results}
    assert compare(results) == 1
    assert "REGRESSION: good.cl from spirv" in capsys.readouterr().out
