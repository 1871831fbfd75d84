"""silx's image processing and tomography."""

import numpy as np
from silx.opencl.backprojection import Backprojection
from silx.opencl.convolution import Convolution
from silx.opencl.image import ImageProcessing
from silx.opencl.linalg import LinAlg
from silx.opencl.medfilt import MedianFilter2D
from silx.opencl.projection import Projection
from silx.opencl.statistics import Statistics

from benchmarks.applications.users import save, started

queue, shrink = started()
context, side = queue.context, max(64, 2048 // shrink)
image = np.random.default_rng(0).random((side, side), np.float32)
angles = np.linspace(0, np.pi, side // 4, endpoint=False, dtype=np.float32)
weights = np.hanning(11).astype(np.float32)
processing, algebra = ImageProcessing(template=image, ctx=context), LinAlg(image.shape, ctx=context)
sinogram = Projection(image.shape, angles, ctx=context).projection(image)
gradient = algebra.gradient(image, return_to_host=True)
save(
    {
        "projection": sinogram,
        "backprojection": Backprojection(sinogram.shape, ctx=context).backprojection(sinogram),
        "separable": Convolution(image.shape, weights, ctx=context)(image),
        "convolution": Convolution(image.shape, np.outer(weights, weights), ctx=context)(image),
        "median": MedianFilter2D(image.shape, (5, 5), ctx=context).medfilt2d(image),
        "normalised": processing.normalize(image),
        "histogram": processing.histogram(image, 255, range=(0, 1))[0],
        "gradient": gradient.view(np.float32),
        "divergence": algebra.divergence(gradient, return_to_host=True),
        "statistics": np.array(Statistics(template=image, ctx=context)(image)),
    }
)
