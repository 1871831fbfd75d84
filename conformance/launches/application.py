"""Loads a bundle of trials, makes their launches, and writes what each left in its buffers."""

import hashlib
import pickle
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

from conformance.devices import faults_explained, mark_padding, open_queue
from conformance.images import load_image
from conformance.launches import grids
from conformance.launches.trials import Call, Trial

_FLAGS = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
_ROWS = np.random.default_rng(1).uniform(-2, 2, (3, grids.CELLS))


def _result(queue: cl.CommandQueue, kernel: cl.Kernel, trial: Trial, call: Call) -> str:
    def buffer(data: bytes) -> cl.Buffer:
        return cl.Buffer(queue.context, _FLAGS, hostbuf=data)

    def content(of: cl.Buffer) -> bytes:
        cl.enqueue_copy(queue, data := bytearray(of.size), of)
        return bytes(data)

    makers = {"private": bytes, "local": lambda data: cl.LocalMemory(len(data))}
    rows = [buffer(one.astype(np.float32).tobytes()) for one in _ROWS]
    others = [makers.get(space, buffer)(data) for data, space in trial.launch.arguments]
    for index, mask in trial.launch.masks.items():
        mark_padding(others[index], mask)
    numbers = np.int32(call.n), np.uint32(call.m), np.float32(0.3)
    for index, argument in enumerate([*(rows[at] for at in call.buffers), *numbers, *others]):
        kernel.set_arg(index, argument)
    offset = (call.offset, 0, 0)[: len(call.size)]
    cl.enqueue_nd_range_kernel(queue, kernel, call.size, call.group, offset).wait()
    rest = trial.launch.without_padding([content(others[index]) for index in trial.launch.masks])
    return hashlib.sha256(b"".join([*map(content, rows), *rest])).hexdigest()


def main(platform: str, target: str, work: str, results: str) -> None:
    queue, found = open_queue(platform), {}
    for bundle, trials in pickle.loads(Path(work).read_bytes()):
        program = load_image(queue.context, bundle, target)
        for trial in trials:
            kernel = cl.Kernel(program, trial.launch.name)
            with faults_explained():
                found[trial.launch.name] = [_result(queue, kernel, trial, c) for c in trial.calls]
    Path(results).write_bytes(pickle.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
