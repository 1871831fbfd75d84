"""tinygrad's layers of convolutional networks and transformers, and a backward pass."""

import ctypes

import numpy as np
from tinygrad import Context, Tensor
from tinygrad.runtime.autogen.opencl import cl_device_id
from tinygrad.runtime.ops_cl import CLDevice

from benchmarks.applications.users import REPEATS, save, started

queue, shrink = started()
# Left alone, it takes the first platform.
CLDevice.device_ids = [ctypes.cast(queue.device.int_ptr, cl_device_id)]
batch, side, width = max(2, 32 // shrink), max(16, 64 // shrink), max(64, 1024 // shrink)
generator = np.random.default_rng(0)


def normal(*shape: int, scale: float = 1) -> Tensor:
    return Tensor(generator.standard_normal(shape, np.float32) * scale).realize()


def gradients(images: Tensor, labels: Tensor, filters: Tensor, weights: Tensor) -> list[Tensor]:
    """Of a small classifier. It is smooth, as rounding would move a ReLU's or a maximum's."""
    features = images.conv2d(filters, padding=1).silu().avg_pool2d(side // 4).flatten(1)
    return (features @ weights).sparse_categorical_crossentropy(labels).gradient(filters, weights)


with Context(DEV="CL", BEAM=0, CACHELEVEL=0, PARALLEL=0):
    photos, maps = normal(batch, 3, 4 * side, 4 * side), normal(batch, 64, side, side)
    stem, filters = normal(64, 3, 7, 7), normal(64, 64, 3, 3, scale=0.04)
    depthwise, pointwise, gain = normal(64, 1, 3, 3), normal(128, 64, 1, 1), normal(64)
    tokens, weights = normal(batch, width // 4, width), normal(width, width, scale=width**-0.5)
    query, key, value = (normal(batch, 8, width // 2, 64) for _ in range(3))
    bias, matrix, head = normal(width), normal(4 * width, 4 * width), normal(1024, 128, scale=0.1)
    vector, labels = normal(4 * width), Tensor(np.arange(batch, dtype=np.int32)).realize()
    for _ in range(REPEATS):
        results = {
            "stem": photos.conv2d(stem, stride=2, padding=3).relu(),
            "residual": (maps.conv2d(filters, gain, padding=1) + maps).relu(),
            "depthwise": maps.conv2d(depthwise, groups=64, padding=1).relu6(),
            "pointwise": maps.conv2d(pointwise),
            "maximum": maps.max_pool2d(3, stride=2, padding=1),
            "average": maps.avg_pool2d(2),
            "resized": maps.interpolate((2 * side, 2 * side)),
            "product": matrix @ matrix,
            "vector": vector @ matrix,
            "linear": tokens.linear(weights, bias).gelu(),
            "layer_norm": tokens.layernorm() * bias + bias,
            "softmax": matrix.softmax(),
            "attention": query.scaled_dot_product_attention(key, value, is_causal=True),
            "gated": tokens.sigmoid() * tokens.tanh() + bias,
            "transposed": matrix.T.contiguous(),
        }
        results["filters"], results["head"] = gradients(maps, labels, filters, head)
        Tensor.realize(*results.values())
    save({name: result.numpy() for name, result in results.items()})
