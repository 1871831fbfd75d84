"""Reikna's transforms, matrix products, scans, reductions and random numbers."""

import numpy as np
from reikna import algorithms, cbrng, cluda, fft, linalg

from benchmarks.applications.users import REPEATS, sample, save, started

queue, shrink = started()
thread, side, results = cluda.ocl_api().Thread(queue), max(32, 2048 // shrink), {}


def run(computation, *inputs):
    """The first parameter is the output."""
    compiled = computation.compile(thread)
    output = thread.empty_like(next(iter(compiled.signature.parameters.values())).annotation.type)
    for _ in range(REPEATS):
        compiled(output, *inputs)
    results[f"{len(results)}_{type(computation).__name__}"] = sample(output.get())


for real in (np.float32, np.float64):
    values = np.random.default_rng(0).random((side, side), real)
    matrix, waves = thread.to_device(values), thread.to_device(values + 1j * values.T)
    odd = thread.to_device(waves.get()[:, 3:].copy())
    run(fft.FFT(waves), waves)
    run(fft.FFT(odd, axes=(1,)), odd)
    run(fft.FFTShift(waves), waves)
    run(linalg.MatrixMul(matrix, matrix), matrix, matrix)
    run(linalg.EntrywiseNorm(waves), waves)
    run(algorithms.Transpose(matrix), matrix)
    run(algorithms.Reduce(matrix, algorithms.predicate_sum(real), axes=(1,)), matrix)
    run(algorithms.Scan(matrix, algorithms.predicate_sum(real), max_work_group_size=256), matrix)
    generator = cbrng.CBRNG.normal_bm(matrix, 1, seed=1)
    counters = thread.to_device(generator.create_counters())
    compiled = generator.compile(thread)
    for _ in range(REPEATS):
        compiled(counters, matrix)
    results[f"{len(results)}_normal"] = sample(matrix.get())
save(results)
