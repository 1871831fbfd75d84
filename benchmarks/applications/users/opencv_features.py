"""OpenCV's Hough transform and non-local means."""

import importlib
import os

import numpy as np
import pyopencl as cl

from benchmarks.applications.users import REPEATS, save, started

queue, shrink = started()
kind = "GPU" if queue.device.type & cl.device_type.GPU else "CPU"
os.environ["OPENCV_OPENCL_DEVICE"] = f"{queue.device.platform.name}:{kind}:0"
cv2 = importlib.import_module("cv2")  # which picks its device
side, generator = max(128, 2048 // shrink), np.random.default_rng(0)
noisy = generator.integers(100, 140, (side, side, 3), np.uint8)
edges = (generator.random((side, side)) < 0.02).astype(np.uint8)
edges[:: side // 8], edges[:, :: side // 4] = 1, 1
for _ in range(REPEATS):
    results = {
        "grey": cv2.fastNlMeansDenoising(cv2.UMat(noisy[..., 0].copy()), h=10).get(),
        "colour": cv2.fastNlMeansDenoising(cv2.UMat(noisy), h=10).get(),
    }
    for size in (side, side // 4):  # a small accumulator is in local memory
        lines = cv2.HoughLines(cv2.UMat(edges[:size, :size].copy()), 1, np.pi / 180, size // 2)
        results[f"lines_{size}"] = np.sort(lines.get().ravel())
save(results)
