"""SasView's models of small-angle scattering, as curves and on a detector, with polydispersity."""

import os

import numpy as np
import pyopencl as cl
from sasmodels.core import load_model
from sasmodels.direct_model import call_kernel

from benchmarks.applications.users import REPEATS, save, started

# The size that varies in each. The library picks the precision.
MODELS = {
    "sphere": "radius",
    "core_shell_sphere": "radius",
    "fuzzy_sphere": "radius",
    "vesicle": "radius",
    "ellipsoid": "radius_equatorial",
    "core_shell_ellipsoid": "radius_equat_core",
    "cylinder": "radius",
    "core_shell_cylinder": "radius",
    "hollow_cylinder": "radius",
    "parallelepiped": "length_a",
    "lamellar": "thickness",
    "fractal": "radius",
    "flexible_cylinder": "radius",
    "pearl_necklace": "radius",
    "lamellar_stack_caille": "thickness",
}

queue, shrink = started()
os.environ["SAS_OPENCL"] = f"{cl.get_platforms().index(queue.device.platform)}:0"
os.environ |= {"PYOPENCL_CTX": os.environ["SAS_OPENCL"], "PYOPENCL_NO_CACHE": "1"}
curve = [np.geomspace(1e-3, 0.5, max(32, 1024 // shrink))]
axis = np.linspace(-0.2, 0.2, max(8, 128 // shrink) * 2)
detector, results = [q.ravel() for q in np.meshgrid(axis, axis)], {}
for name, size in MODELS.items():
    model = load_model(name)
    spread = {f"{size}_pd": 0.1, f"{size}_pd_n": 35}
    cases = {"1d": (curve, spread)}
    if model.info.parameters.orientation_parameters:
        if name == "parallelepiped":  # each point of its curve is a double integral
            cases["1d"] = curve, spread | {f"{size}_pd_n": 5}
        cases["2d"] = detector, spread | {"theta": 60, "phi": 30, "theta_pd": 10, "theta_pd_n": 5}
    for case, (q, parameters) in cases.items():
        kernel = model.make_kernel(q)
        for _ in range(REPEATS):
            results[f"{name}_{case}"] = call_kernel(kernel, parameters)
save(results)
