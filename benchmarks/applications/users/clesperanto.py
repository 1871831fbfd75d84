"""clEsperanto's filters, projections, transforms and labelling, on a stack of images."""

import os

import numpy as np
import pyclesperanto as cle

from benchmarks.applications.users import REPEATS, save, started

os.environ["CLESPERANTO_NO_CACHE"] = "1"
queue, shrink = started()
cle.select_device(queue.device.name)
side = max(16, 512 // shrink)
values = np.random.default_rng(0).random((side // 8, side, side), np.float32)
stack, plane = cle.push(values), cle.push(np.resize(values, (2 * side, 2 * side)))
levels, spots = cle.push((values * 255).astype(np.uint8)), cle.push((values > 0.7).astype(np.uint8))
box, ball = {"radius_x": 2, "radius_y": 2, "radius_z": 1}, {"connectivity": "sphere"}
for _ in range(REPEATS):
    results = {
        "gaussian": cle.gaussian_blur(stack, sigma_x=2, sigma_y=2, sigma_z=1),
        "mean": cle.mean_filter(stack, **box, **ball),
        "maximum": cle.maximum_filter(levels, **box),
        "minimum": cle.minimum_filter(levels, **box, **ball),
        "variance": cle.variance_filter(stack, **box),
        "median": cle.median(plane, radius_x=2, radius_y=2),
        "convolve": cle.convolve(stack, values[:3, :3, :3].copy()),
        "sobel": cle.sobel(stack),
        "laplace": cle.laplace(stack),
        "gradient": cle.gradient_y(stack),
        "maxima": cle.detect_maxima(levels),
        "eroded": cle.binary_erode(spots),
        "edges": cle.binary_edge_detection(spots),
        "weighted": cle.add_images_weighted(stack, levels, factor1=2, factor2=0.5),
        "power": cle.power(stack, scalar=2.2),
        "mask": cle.mask(stack, spots),
        "threshold": cle.greater_constant(levels, scalar=99),
        "flip": cle.flip(stack),
        "transposed": cle.transpose_xz(stack),
        "rotated": cle.rotate(stack, angle_z=20),
        "sum_z": cle.sum_z_projection(stack),
        "maximum_y": cle.maximum_y_projection(stack),
        "mean_x": cle.mean_x_projection(stack),
        "deviation_z": cle.std_z_projection(stack),
        "depth": cle.z_position_of_maximum_z_projection(stack),
        "histogram": cle.histogram(
            levels, num_bins=256, minimum_intensity=0, maximum_intensity=255
        ),
        "product": cle.multiply_matrix(plane, plane),
        "eigenvalue": cle.large_hessian_eigenvalue(plane),
    }
save({name: cle.pull(result) for name, result in results.items()})
