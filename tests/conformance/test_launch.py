import numpy as np
import pytest

from conformance.launch import difference


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        (np.float32([1, 3]), np.float32([1, 3]), 0),
        (np.float32([1, 4]), np.float32([1, 3]), 0.2),
        (np.float32([1, np.nan]), np.float32([1, 3]), np.inf),
        (np.float32([1, 3]), np.float32([1, np.nan]), np.inf),
        (np.uint64([2**63 + 1]), np.uint64([2**63]), np.inf),
    ],
)
def test_difference(ours, theirs, expected):
    same = np.zeros(2)
    assert difference([ours, same], [theirs, same]) == pytest.approx(expected)
