"""gputools' filters, convolutions, denoising, transforms and noise, on an image and a volume."""

import importlib
import os

import numpy as np
import pyopencl as cl

from benchmarks.applications.users import REPEATS, save, started

queue, shrink = started()
os.environ |= {
    "gputools_id_platform": str(cl.get_platforms().index(queue.device.platform)),
    "gputools_use_gpu": str(int(bool(queue.device.type & cl.device_type.GPU))),
    "PYOPENCL_NO_CACHE": "1",
}
gputools = importlib.import_module("gputools")  # which picks its device
assert gputools.get_device().device == queue.device, "~/.gputools names another device"
build, built = gputools.OCLProgram.__init__, {}


def build_once(program: cl.Program, *arguments: object, **options: object) -> None:
    """It builds at every call, so each repeat would count as another kernel."""
    if (key := repr((arguments, options))) not in built:
        build(program, *arguments, **options)
        built[key] = vars(program)
    vars(program).update(built[key])


gputools.OCLProgram.__init__ = build_once
filters = importlib.import_module("gputools.convolve")  # a function hides it
denoise, transforms = gputools.denoise, gputools.transforms
side, generator = max(32, 256 // shrink), np.random.default_rng(0)
image = generator.random((8 * side, 8 * side), np.float32)
volume = generator.random((side // 4, side, side), np.float32)
# A GPU interpolates in steps of 1/256, which would show between random neighbours.
waves, smooth = (
    np.sin(np.indices(one.shape).sum(0) / 128, dtype=np.float32) for one in (image, volume)
)
plane, stack = map(gputools.OCLArray.from_array, (image, volume))
levels = gputools.OCLArray.from_array((image * 4095).astype(np.uint16))
square, cube = map(gputools.OCLArray.from_array, (image[:9, :9], volume[:5, :5, :5]))
swirl = "c0 + 4 * sin(c1 / 30.f), c1 + 4 * sin(c0 / 30.f)"
for _ in range(REPEATS):
    results = {
        "convolve_2d": filters.convolve(plane, square),
        "convolve_3d": filters.convolve(stack, cube),
        "gaussian_2d": gputools.gaussian_filter(plane, sigma=4),
        "gaussian_3d": gputools.gaussian_filter(stack, sigma=2),
        "maximum": gputools.max_filter(stack, size=5),
        "minimum": gputools.min_filter(levels, size=7),
        "uniform": gputools.uniform_filter(plane, size=7),
        "median_2d": filters.median_filter(levels, size=5),
        "median_3d": filters.median_filter(stack, size=3),
        "integral": transforms.integral_image(plane),
        "bilateral_2d": denoise.bilateral2(image, 4, sigma_p=0.3),
        "bilateral_3d": denoise.bilateral3(volume, 2, sigma_p=0.3),
        "non_local": denoise.nlm2(image, sigma=0.3),
        "scaled": gputools.scale(smooth, (2, 0.75, 0.75)),
        "rotated": gputools.rotate(smooth, axis=(1, 1, 0), angle=0.3, mode="edge"),
        "warped": gputools.geometric_transform(waves, swirl, image.shape, mode="edge"),
        "perlin_2d": gputools.perlin2(image.shape, scale=10),
        "perlin_3d": gputools.perlin3(volume.shape[::-1], scale=10),
    }
save({name: one if isinstance(one, np.ndarray) else one.get() for name, one in results.items()})
