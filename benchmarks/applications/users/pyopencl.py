"""PyOpenCL's own arrays, mathematics, random numbers, reductions, scans and sorts."""

import numpy as np
from pyopencl import algorithm, array, clmath, clrandom

from benchmarks.applications.users import REPEATS, save, started

queue, shrink = started()
length = (1 << 24) // shrink**2
random, results = np.random.default_rng(0), {}
x, y = (array.to_device(queue, random.random(length, np.float32) + 1) for _ in range(2))
doubles = x.astype(np.float64)
keys = array.to_device(queue, random.integers(0, 1 << 16, length, np.int32))
places = array.to_device(queue, random.permutation(length).astype(np.int32))
sort = algorithm.RadixSort(queue.context, "int *keys", "keys[i]", ["keys"])
generators = {
    "philox": clrandom.PhiloxGenerator(queue.context, seed=1),
    "threefry": clrandom.ThreefryGenerator(queue.context, seed=1),
}
for _ in range(REPEATS):
    for name, source in generators.items():
        results[f"{name}_uniform"] = source.uniform(queue, length, np.float32)
        results[f"{name}_normal"] = source.normal(queue, length, np.float64)
    for function in (clmath.exp, clmath.log, clmath.sin, clmath.tanh, clmath.sqrt):
        results[function.__name__] = function(x)
        results[f"{function.__name__}_double"] = function(doubles)
    results |= {
        "quotient": x / y,
        "power": x**y,
        "sum": array.sum(doubles),
        "dot": array.dot(x, y),
        "max": array.max(keys),
        "take": array.take(x, places),
        "cumsum": array.cumsum(keys, np.int64),
        "sorted": sort(keys, key_bits=16)[0][0],
    }
    kept, count, _ = algorithm.copy_if(keys, "ary[i] % 3 == 0")
    results["kept"] = kept[: int(count.get())]
save({name: result.get() for name, result in results.items()})
