"""Half vectors at addresses that are aligned only as one half is."""

import numpy as np
import pyopencl as cl
import pytest

import clkiln

WIDTHS = (2, 3, 4, 8, 16)
ROUNDINGS = ("", "_rte", "_rtz", "_rtp", "_rtn")
CASES = [(n, mode, kind) for n in WIDTHS for mode in ROUNDINGS for kind in ("float", "double")]
ROW = 48  # room for two of the widest, one half past an aligned address
BODY = """{{
    {kind}{n} given = convert_{kind}{n}(vload{n}(0, in));
    global half *row = (global half *)halves + {at} + 1;
    vstore_half{n}{mode}(given, 0, row);
    vstore_half{n}{mode}(given, 1, row);
    barrier(CLK_GLOBAL_MEM_FENCE);
    vstore{n}(vload_half{n}(1, row), 0, back + {at});
}}"""


def _rounded(values, mode):
    nearest = values.astype(np.float16)
    down = np.where(nearest > values, np.nextafter(nearest, np.float16("-inf")), nearest)
    up = np.where(nearest < values, np.nextafter(nearest, np.float16("inf")), nearest)
    return {"_rtz": np.where(values < 0, up, down), "_rtp": up, "_rtn": down}.get(mode, nearest)


@pytest.mark.parametrize("options", [[], ["-cl-opt-disable"]], ids=["optimised", "plain"])
@pytest.mark.parametrize("target", ["spirv", "cpu"])
@pytest.mark.slow
def test_every_width_and_rounding(pocl, tmp_path, target, options):
    bodies = "".join(
        BODY.format(n=n, mode=mode, kind=kind, at=ROW * row)
        for row, (n, mode, kind) in enumerate(CASES)
    )
    head = "kernel void k(global float *in, global ushort *halves, global float *back)"
    (source := tmp_path / "k.cl").write_text(f"{head} {{{bodies}}}")
    bundle = clkiln.build(source, tmp_path / "k.clbin", targets=target, options=options)
    given = np.linspace(-7.3, 9.1, 16, dtype=np.float32)
    halves, back = (np.zeros((len(CASES), ROW), kind) for kind in (np.float16, np.float32))
    expected_halves, expected_back = halves.copy(), back.copy()
    for row, (n, mode, _) in enumerate(CASES):
        expected_halves[row, 1 : 1 + 2 * n] = np.tile(_rounded(given[:n], mode), 2)
        expected_back[row, :n] = _rounded(given[:n], mode)

    arrays = (given, halves, back)
    buffers = [cl.Buffer(pocl.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=one) for one in arrays]
    clkiln.load(pocl.context, bundle).k(pocl, (1,), (1,), *buffers)
    for array, buffer in zip(arrays, buffers, strict=True):
        cl.enqueue_copy(pocl, array, buffer)
    np.testing.assert_array_equal(halves, expected_halves)
    np.testing.assert_array_equal(back, expected_back)
