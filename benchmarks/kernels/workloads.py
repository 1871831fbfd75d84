"""The benchmark's launches. At `shrink` 1 each takes of the order of 1 ms on an H100."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from conformance.launch import Buffer, ImageArgument, Launch, Local
from conformance.real_kernels import darktable, hashcat

_GROUP = 256


@dataclass(frozen=True)
class Workload:
    program: str
    launch: Callable[[int], Launch]  # given how many times to shrink the work
    tolerance: float = 1e-4


def _random(count: int, dtype: type = np.float32) -> np.ndarray:
    """Floats in [0, 1) or any 32-bit words. A prime period keeps large inputs quick to make."""
    generator, period = np.random.default_rng(1), min(count, 1_000_003)
    if dtype is np.uint32:
        return np.resize(generator.integers(0, 2**32, period, dtype), count)
    return np.resize(generator.random(period, dtype), count)


def _output(shape: int | tuple[int, ...], dtype: type = np.float32) -> Buffer:
    return Buffer(np.zeros(shape, dtype), output=True)


def _size(full: int, divisor: float, multiple: int = _GROUP) -> int:
    return max(1, int(full / divisor) // multiple) * multiple


def _map(kernel: str, full: int, dtype: type, values: list[int], shrink: int) -> Launch:
    count = _size(full, shrink)
    arguments = [Buffer(_random(count, dtype)), _output(count, dtype), *map(np.int32, values)]
    return Launch(kernel, (count,), (_GROUP,), arguments)


def _sgemm(shrink: int) -> Launch:
    n = _size(2048, math.cbrt(shrink), 64)
    a = _random(n * n)
    arguments = [Buffer(a), Buffer(a[::-1].copy()), _output(n * n), np.int32(n)]
    return Launch("sgemm", (n // 4, n // 4), (16, 16), arguments)


def _reduction(shrink: int) -> Launch:
    count, items = _size(2**28, shrink), _size(2**20, shrink, 2 * _GROUP)
    sums = _output(items // _GROUP)
    arguments = [Buffer(_random(count)), sums, np.uint32(count), Local(4 * _GROUP)]
    return Launch("reduction", (items,), (_GROUP,), arguments)


def _stencil(shrink: int) -> Launch:
    n, depth = _size(512, math.cbrt(shrink), 32), _size(256, math.cbrt(shrink), 2)
    count = n * n * depth
    arguments = [Buffer(_random(count)), _output(count), np.int32(n), np.int32(depth)]
    return Launch("stencil", (n, n, depth), (32, 4, 2), arguments)


def _nbody(shrink: int) -> Launch:
    count = _size(2**15, math.sqrt(shrink))
    arguments = [Buffer(_random(4 * count)), _output(4 * count), Local(16 * 128)]
    return Launch("nbody", (count,), (128,), arguments)


def _hash64(shrink: int) -> Launch:
    count = _size(2**22, shrink)
    arguments = [_output(count, np.uint64), np.uint64(2**40 + 15), np.int32(48)]
    return Launch("hash64", (count,), (_GROUP,), arguments)


def _histogram(shrink: int) -> Launch:
    count = _size(2**27, shrink)
    arguments = [Buffer(_random(count, np.uint32)), _output(256, np.uint32), np.uint32(count)]
    return Launch("histogram", (_size(2**19, shrink),), (_GROUP,), arguments)


def _image_size(shrink: int) -> tuple[int, int]:
    return _size(4096, math.sqrt(shrink), 16), _size(2048, math.sqrt(shrink), 16)


def _bilateral(shrink: int) -> Launch:
    width, height = _image_size(shrink)
    pixels = _random(height * width * 4).reshape(height, width, 4)
    arguments = [
        ImageArgument(pixels),
        ImageArgument(np.zeros_like(pixels), output=True),
        np.int32(3),
    ]
    return Launch("bilateral", (width, height), (16, 16), arguments)


def _sparse(shrink: int) -> Launch:
    rows = _size(2**21, shrink)
    starts = np.cumsum(_random(rows + 1, np.uint32) % 32).astype(np.int32)
    columns = (_random(int(starts[-1]), np.uint32) % rows).astype(np.int32)
    inputs = starts, columns, _random(len(columns)), _random(rows)
    return Launch("sparse", (rows,), (_GROUP,), [*map(Buffer, inputs), _output(rows)])


def _bitonic(shrink: int) -> Launch:
    count = _size(2**25, shrink, 2 * _GROUP)
    arguments = [Buffer(_random(count, np.uint32)), _output(count, np.uint32)]
    return Launch("bitonic", (count // 2,), (_GROUP,), arguments)


def _fir(shrink: int) -> Launch:
    count, length = _size(2**23, shrink), 64
    samples = (_random(4 * (count + length), np.uint32) % 2048).astype(np.float16)
    taps = (np.arange(length, dtype=np.float32) % 11 - 3) / 4
    arguments = [Buffer(samples), Buffer(taps), _output(4 * count, np.int16), np.int32(length)]
    return Launch("fir", (count,), (_GROUP,), arguments)


def _matmul(shrink: int) -> Launch:
    n = _size(1280, math.cbrt(shrink), 16)
    a = _random(n * n)
    arguments = [Buffer(a), Buffer(a[::-1].copy()), _output(n * n), np.int32(n)]
    return Launch("matmul", (n, n), (16, 16), arguments)


def _transpose(shrink: int) -> Launch:
    n = _size(8192, math.sqrt(shrink), 32)
    arguments = [Buffer(_random(n * n)), _output(n * n), np.int32(n)]
    return Launch("transpose", (n, n // 4), (32, 8), arguments)


def _convolution(shrink: int) -> Launch:
    width, height = _image_size(shrink)
    weights = (np.arange(49, dtype=np.float32) % 5) / 128  # every sum is exact
    arguments = [Buffer(_random(width * height, np.uint32)), Buffer(weights)]
    arguments += [_output(width * height, np.uint32), *np.int32([width, height, 3])]
    return Launch("convolution", (width, height), (16, 16), arguments)


def _kmeans(shrink: int) -> Launch:
    count, clusters, features = _size(2**20, shrink), 32, 34
    inputs = Buffer(_random(count * features)), Buffer(_random(clusters * features) * 0.9)
    arguments = [*inputs, _output(count), *np.int32([count, clusters, features])]
    return Launch("kmeans", (count,), (_GROUP,), arguments)


def _fft(shrink: int) -> Launch:
    count = _size(2**25, shrink, 2 * _GROUP)
    arguments = [Buffer(_random(2 * count)), _output(2 * count)]
    return Launch("fft", (count // 2,), (_GROUP,), arguments)


def _edit_distance(shrink: int) -> Launch:
    count, length = _size(2**19, shrink), 40
    arguments = [Buffer(_random(count, np.uint32)), _output(count, np.uint32), np.int32(length)]
    return Launch("edit_distance", (count,), (_GROUP,), arguments)


def _darktable(program: str, kernel: str) -> Workload:
    def launch(shrink: int) -> Launch:
        launches = darktable.launches(*_image_size(shrink))[program]
        return next(each for each in launches if each.kernel == kernel)

    return Workload(f"darktable/{program}", launch, darktable.TOLERANCE)


def _hashcat(program: str, loops: int) -> Workload:
    def launch(shrink: int) -> Launch:
        return hashcat.search(program, _size(2**18, shrink), loops)[0]

    return Workload(f"hashcat/{program}", launch)


_OWN = {
    "sgemm": _sgemm,
    "reduction": _reduction,
    "scan": partial(_map, "scan", 2**26, np.uint32, []),
    "stencil": _stencil,
    "nbody": _nbody,
    "transcendental": partial(_map, "transcendental", 2**22, np.float32, [24]),
    "black_scholes": partial(_map, "black_scholes", 2**22, np.float64, [12]),
    "hash32": partial(_map, "hash32", 2**22, np.uint32, [256]),
    "hash64": _hash64,
    "histogram": _histogram,
    "bilateral": _bilateral,
    "sparse": _sparse,
    "bitonic": _bitonic,
    "fir": _fir,
    "matmul": _matmul,
    "transpose": _transpose,
    "convolution": _convolution,
    "collatz": partial(_map, "collatz", 2**22, np.uint32, [1000]),
    "kmeans": _kmeans,
    "fft": _fft,
    "median": partial(_map, "median", 2**24, np.float32, [4096]),
    "raymarch": partial(_map, "raymarch", 2**22, np.float32, [64]),
    "edit_distance": _edit_distance,
}
WORKLOADS = {
    **{name: Workload(name, launch) for name, launch in _OWN.items()},
    "black_scholes": Workload("black_scholes", _OWN["black_scholes"], 1e-12),
    "darktable_lanczos": _darktable("basic", "ashift_lanczos3"),
    "darktable_wavelet": _darktable("atrous", "eaw_decompose"),
    "darktable_colorbalance": _darktable("extended", "colorbalance_cdl"),
    "darktable_demosaic": _darktable("demosaic_ppg", "ppg_demosaic_green"),
    "hashcat_md5": _hashcat("m00000_a3-optimized", 512),
    "hashcat_sha1": _hashcat("m00100_a3-optimized", 128),
    "hashcat_sha256": _hashcat("m01400_a3-optimized", 64),
}
