"""pyFAI integrates in four ways.

Takes the results' file, a platform's number, a detector and a repeat count.
"""

import sys

import numpy as np
from pyFAI import load

detector, repeats = sys.argv[3:] or ("Pilatus100k", "1")
integrator = load({"detector": detector, "wavelength": 1e-10, "dist": 0.1})
image = np.random.default_rng(0).poisson(100, integrator.detector.shape).astype(np.int32)
device, results = (int(sys.argv[2]), 0), {}
for split, algorithm in (("no", "histogram"), ("bbox", "csr"), ("full", "csr"), ("bbox", "lut")):
    method = split, algorithm, "opencl", device
    for _ in range(int(repeats)):
        result = integrator.integrate1d(image, 200, method=method, unit="2th_deg")
    if result.method.impl_lower != "opencl":
        sys.exit(f"pyFAI fell back to {result.method}")
    results[f"{split}_{algorithm}"] = result.intensity
np.savez(sys.argv[1], **results)
