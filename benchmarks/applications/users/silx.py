"""silx's image processing and tomography."""

import numpy as np
from silx.opencl.backprojection import Backprojection
from silx.opencl.convolution import Convolution
from silx.opencl.image import ImageProcessing
from silx.opencl.linalg import LinAlg
from silx.opencl.medfilt import MedianFilter2D
from silx.opencl.projection import Projection
from silx.opencl.statistics import Statistics

from benchmarks.applications.users import REPEATS, save, started

queue, shrink = started()
context, side = queue.context, max(64, 2048 // shrink)
image = np.random.default_rng(0).random((side, side), np.float32)
angles = np.linspace(0, np.pi, side // 4, endpoint=False, dtype=np.float32)
weights = np.hanning(11).astype(np.float32)
processing, algebra = ImageProcessing(template=image, ctx=context), LinAlg(image.shape, ctx=context)
projection = Projection(image.shape, angles, ctx=context)
backprojection = Backprojection((len(angles), side), ctx=context)
separable = Convolution(image.shape, weights, ctx=context)
convolution = Convolution(image.shape, np.outer(weights, weights), ctx=context)
median = MedianFilter2D(image.shape, (5, 5), ctx=context)
statistics = Statistics(template=image, ctx=context)
for _ in range(REPEATS):
    sinogram, gradient = projection.projection(image), algebra.gradient(image, return_to_host=True)
    results = {
        "projection": sinogram,
        "backprojection": backprojection.backprojection(sinogram),
        "separable": separable(image),
        "convolution": convolution(image),
        "median": median.medfilt2d(image),
        "normalised": processing.normalize(image),
        "histogram": processing.histogram(image, 255, range=(0, 1))[0],
        "gradient": gradient.view(np.float32),
        "divergence": algebra.divergence(gradient, return_to_host=True),
        "statistics": np.array(statistics(image)),
    }
save(results)
