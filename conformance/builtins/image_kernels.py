"""The kernels for one image type. The driver compiles the same text with REFERENCE defined."""

from dataclasses import dataclass
from itertools import product

POINTS = 512
_TEXELS = {"f": "float", "i": "int", "ui": "uint"}
SAMPLERS = [
    (normalized, addressing, filter)
    for normalized, addressing, filter in product(
        (False, True),
        ("NONE", "CLAMP", "CLAMP_TO_EDGE", "REPEAT", "MIRRORED_REPEAT"),
        ("NEAREST", "LINEAR"),
    )
    if normalized or "REPEAT" not in addressing
]


@dataclass(frozen=True)
class Shape:
    type: str  # of the memory object
    size: tuple[int, ...]  # the last is the number of layers in an array

    @property
    def coordinate(self) -> tuple[str, str]:
        """The width of the coordinate's type, and its lanes of a 4-vector."""
        return [("", "x"), ("2", "xy"), ("4", "xyzw")][len(self.size) - 1]


SHAPES = {
    "image1d_t": Shape("IMAGE1D", (37,)),
    "image1d_buffer_t": Shape("IMAGE1D_BUFFER", (37,)),
    "image1d_array_t": Shape("IMAGE1D_ARRAY", (13, 5)),
    "image2d_t": Shape("IMAGE2D", (13, 7)),
    "image2d_array_t": Shape("IMAGE2D_ARRAY", (7, 5, 3)),
    "image3d_t": Shape("IMAGE3D", (7, 5, 3)),
    "image2d_depth_t": Shape("IMAGE2D", (13, 7)),
    "image2d_array_depth_t": Shape("IMAGE2D_ARRAY", (7, 5, 3)),
}


def program_text(image: str) -> str:
    width, lanes = SHAPES[image].coordinate
    depth = "depth" in image
    # The driver cannot write depth images, so it sees plain ones. And it takes reads that differ
    # only in their samplers for the same read, unless each loads its coordinate afresh.
    text = f"""#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
#define LOAD c = points[i].{lanes}, whole = convert_int{width}(c);
#ifdef REFERENCE
#define IMAGE {image.replace("_depth", "")}
#define COLOR out[i]
#define TEXEL(read) read{".x" * depth}
#define AFRESH LOAD
#else
#define IMAGE {image}
#define COLOR out[i]{".x" * depth}
#define TEXEL(read) read
#define AFRESH
#endif
#define BEGIN int i = get_global_id(0); float{width} c; int{width} whole; LOAD
"""
    for n, (normalized, addressing, filter) in enumerate(SAMPLERS):
        text += (
            f"constant sampler_t s{n} = CLK_NORMALIZED_COORDS_{str(normalized).upper()}"
            f" | CLK_ADDRESS_{addressing} | CLK_FILTER_{filter};\n"
        )
    for access in ("read_only", "write_only"):
        text += _kernel(f"query_{access}", access, "int", _queries(image))
    for suffix, T in ({"f": "float"} if depth else _TEXELS).items():
        read = f"out[i] = TEXEL(read_image{suffix}(image, whole));"
        write = f"write_image{suffix}(image, whole, COLOR);"
        text += _kernel(f"read_{suffix}", "read_only", T, read)
        text += _kernel(f"write_{suffix}", "write_only", T, write)
        text += "#ifndef REFERENCE\n" + _kernel(f"read_{suffix}_rw", "read_write", T, read)
        text += _kernel(f"write_{suffix}_rw", "read_write", T, write) + "#endif\n"
        if "buffer" not in image:
            reads = _sampled_reads(suffix)
            samplers = "".join(f", sampler_t s{n}" for n in range(len(SAMPLERS)))
            text += _kernel(f"constant_samplers_{suffix}", "read_only", T, reads)
            text += _kernel(f"argument_samplers_{suffix}", "read_only", T, reads, samplers)
    return text


def _kernel(name: str, access: str, T: str, body: str, samplers: str = "") -> str:
    parameters = f"{access} IMAGE image, global {T}4 *out, global float4 *points{samplers}"
    return f"kernel void {name}({parameters})\n{{\n    BEGIN\n    {body}\n}}\n"


def _queries(image: str) -> str:
    queries = ["width", "channel_order", "channel_data_type"]
    queries += ["height"] * ("1d" not in image) + ["depth"] * ("3d" in image)
    queries += ["array_size"] * ("array" in image)
    asked = "".join(f"out[{n}] = get_image_{query}(image); " for n, query in enumerate(queries))
    return asked + ("" if "1d" in image else "out[6].xy = get_image_dim(image).xy;")


def _sampled_reads(suffix: str) -> str:
    """Every sampler with every kind of coordinate that the specification allows for it."""
    reads = [
        f"read_image{suffix}(image, s{n}, {coordinate})"
        for n, (normalized, _, filter) in enumerate(SAMPLERS)
        for coordinate in (["c * 0.25f"] if normalized else ["c", "whole"])
        if filter == "NEAREST" or (suffix == "f" and coordinate != "whole")
    ]
    lines = (f"AFRESH out[{n * POINTS} + i] = TEXEL({read});" for n, read in enumerate(reads))
    return "\n    ".join(lines)
