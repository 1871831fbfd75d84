"""Scripts that use a library as its users do. Each takes a platform and how much to shrink by."""

import sys

import numpy as np
import pyopencl as cl

from conformance.devices import open_queue

REPEATS = 10  # a kernel of a few microseconds needs them
_KEPT = 100_003


def started() -> tuple[cl.CommandQueue, int]:
    return open_queue(sys.argv[1]), int(sys.argv[2])


def sample(result: np.ndarray) -> np.ndarray:
    """A large result's elements at an odd stride, which reaches every channel."""
    return np.ravel(result)[:: np.size(result) // _KEPT | 1].copy()


def save(results: dict[str, np.ndarray]) -> None:
    np.savez("results.npz", **{name: sample(result) for name, result in results.items()})
