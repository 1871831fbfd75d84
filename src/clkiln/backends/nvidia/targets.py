"""NVIDIA's GPU generations, and the language that its driver offers."""

from dataclasses import dataclass
from pathlib import Path

from clkiln.backends.extensions import BASIC, IMAGES, OPENCL_2
from clkiln.compiler.target import Profile, Target

MACHINE_BACKEND, PTX_BACKEND = "nvidia", "ptx"
LOCAL_MEMORY = 48 * 1024
CONSTANT_MEMORY = 64 * 1024
RELAXED_ALIASING = "-relaxed-aliasing"
DEBUG_PTX = 75  # the first that holds all of LLVM's debug sections
LARGE_ARGUMENTS_PTX = 81  # takes 32,764 bytes of arguments, from Volta on
NEWEST_PTX = 88  # that the pinned ptxas reads

# The driver compiles OpenCL C 3.0 unless told otherwise. It accepts all these features, though it
# advertises only fp64, int64, images and 3d_image_writes.
_EXTENSIONS = (
    f"{BASIC} {OPENCL_2} {IMAGES} cl_khr_fp64 __opencl_c_fp64 cl_khr_depth_images "
    "cl_khr_gl_sharing cl_khr_icd cl_nv_pragma_unroll"
)
PROFILE = Profile(
    llvm=22,
    triple="nvptx64-nvidia-nvcl",
    flags=("-fgnu-keywords", RELAXED_ALIASING),  # the first is for `asm`
    macros=("__IMAGE_SUPPORT__=1",),
    extensions=tuple(_EXTENSIONS.split()),
    on_request=("cl_khr_fp16",),
    standard="CL3.0",
    prelude=(Path(__file__).parent / "builtins" / "prelude.h").read_bytes(),
)


@dataclass(frozen=True)
class Sm:
    """What one streaming multiprocessor holds at once."""

    warps: int
    blocks: int
    shared_kib: int
    partitions: int = 4  # of its registers
    block_registers: int = 64 * 1024  # the most that one block may have


@dataclass(frozen=True)
class Generation:
    capability: int  # major * 10 + minor
    ptx: int  # the oldest PTX version that has this generation and all that the builtins use
    multiprocessor: Sm
    description: str
    products: str = ""
    current: bool = True  # in the group `nvidia`; the others run an older one's code, or are Tegras
    tegra: bool = False  # shares machine code with no other


_SMALL_TEGRA = Sm(64, 32, 64, block_registers=32 * 1024)
_ROWS = (
    Generation(50, 60, Sm(64, 32, 64), "Maxwell", "gtx750 gtx750ti"),
    Generation(
        52, 60, Sm(64, 32, 96), "Maxwell", "gtx960 gtx970 gtx980 gtx980ti m40 m60", current=False
    ),
    Generation(53, 60, _SMALL_TEGRA, "Maxwell, Tegra", current=False, tegra=True),
    Generation(60, 60, Sm(64, 32, 64, partitions=2), "Pascal", "p100"),
    Generation(
        61, 60, Sm(64, 32, 96), "Pascal", "gtx1050 gtx1060 gtx1070 gtx1080 gtx1080ti p4 p40"
    ),
    Generation(62, 60, _SMALL_TEGRA, "Pascal, Tegra", current=False, tegra=True),
    Generation(70, 60, Sm(64, 32, 96), "Volta", "v100 titanv"),
    Generation(72, 61, Sm(64, 32, 96), "Volta, Tegra", current=False, tegra=True),
    Generation(
        75, 63, Sm(32, 16, 64), "Turing", "gtx1650 gtx1660 rtx2060 rtx2070 rtx2080 rtx2080ti t4"
    ),
    Generation(80, 70, Sm(64, 32, 164), "Ampere", "a100 a30"),
    Generation(
        86,
        71,
        Sm(48, 16, 100),
        "Ampere",
        "rtx3050 rtx3060 rtx3070 rtx3080 rtx3090 rtxa6000 a10 a40",
    ),
    Generation(87, 74, Sm(48, 16, 164), "Ampere, Tegra", current=False, tegra=True),
    Generation(89, 78, Sm(48, 24, 100), "Ada", "rtx4060 rtx4070 rtx4080 rtx4090 l4 l40 l40s"),
    Generation(90, 78, Sm(64, 32, 228), "Hopper", "h100 h200 gh200"),
    Generation(100, 86, Sm(64, 32, 228), "Blackwell", "b100 b200 gb200"),
    Generation(101, 86, Sm(48, 24, 228), "Blackwell, Tegra", current=False, tegra=True),
    Generation(103, 88, Sm(64, 32, 228), "Blackwell", "b300 gb300", current=False),
    Generation(
        120, 87, Sm(48, 24, 100), "Blackwell", "rtx5050 rtx5060 rtx5070 rtx5080 rtx5090 rtxpro6000"
    ),
    Generation(121, 88, Sm(48, 24, 100), "Blackwell", "gb10", current=False),
)
GENERATIONS = {row.capability: row for row in _ROWS}


def generation(target: Target) -> Generation:
    return GENERATIONS[int(target.name.partition("_")[2])]


def ptx_target(capability: int) -> Target:
    description = f"PTX for sm_{capability} and later"
    return Target(f"compute_{capability}", PTX_BACKEND, PROFILE, description, LOCAL_MEMORY)


def machine_target(of: Generation) -> Target:
    return Target(
        f"sm_{of.capability}",
        MACHINE_BACKEND,
        PROFILE,
        f"NVIDIA {of.description}",
        LOCAL_MEMORY,
        groups=("nvidia", "all") if of.current else (),
        products=tuple(of.products.split()),
    )
