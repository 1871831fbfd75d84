"""Intel's GPUs, and the language that its runtime offers on them."""

import re
from dataclasses import dataclass, replace

from clkiln.backends.extensions import BASIC, IMAGES, OPENCL_2
from clkiln.backends.intel import ocloc
from clkiln.backends.spirv.targets import PROFILE
from clkiln.compiler.target import Profile, Target

BACKEND = "intel"
PREFIX = "intel-"

_EXTENSIONS = (
    f"{BASIC} cl_khr_fp16 "
    "cl_intel_subgroups cl_intel_subgroups_char cl_intel_subgroups_short cl_intel_subgroups_long "
    "cl_intel_required_subgroup_size cl_khr_subgroup_extended_types cl_khr_subgroup_ballot "
    "cl_khr_subgroup_non_uniform_vote cl_khr_subgroup_non_uniform_arithmetic "
    "cl_khr_subgroup_shuffle cl_khr_subgroup_shuffle_relative cl_khr_subgroup_clustered_reduce"
)
_OPENCL_2_EXTENSIONS = f"{OPENCL_2} __opencl_c_subgroups"
_IMAGE_EXTENSIONS = (
    f"{IMAGES} cl_khr_depth_images cl_khr_image2d_from_buffer cl_intel_media_block_io"
)
_MIPMAP_EXTENSIONS = "cl_khr_mipmap_image cl_khr_mipmap_image_writes"
_FAMILY = re.compile(r"(gen\d|xe).*")


@dataclass(frozen=True)
class IntelGeneration:
    description: str
    assembler_platform: str  # iga64's name for it; empty when not known
    # What drivers of 2022 answer for the IP version. It names only the generation, and the driver
    # then refuses another product's zebin itself.
    old_ip_version: int = 0
    doubles: bool = True
    images: bool = True
    opencl_2: bool = True
    khr_subgroups: bool = True
    local_memory: int = 64 * 1024


@dataclass(frozen=True)
class Gpu:
    names: str  # ocloc's acronyms, ours first
    generation: IntelGeneration
    description: str = ""
    products: str = ""  # with commas between
    current: bool = False  # in the group `intel`
    other_ip_versions: tuple[int, ...] = ()  # of steppings that run the same code


_GEN8 = IntelGeneration("Gen8", "8", 0x080000)
_GEN9 = IntelGeneration("Gen9", "9", 0x090000)
_GEN9_LP = replace(_GEN9, opencl_2=False, khr_subgroups=False)
_GEN11 = IntelGeneration("Gen11", "11", 0x0B0000, doubles=False)
_GEN11_LP = replace(_GEN11, opencl_2=False, khr_subgroups=False)
_XE_LP = IntelGeneration("Xe-LP", "12p1", 0x0C0000, doubles=False, khr_subgroups=False)
# Those drivers do not tell these products apart, so only the code that fits them all claims them.
_XE_HPG = IntelGeneration("Xe-HPG", "12p71", doubles=False, khr_subgroups=False)
_XE_HPC = IntelGeneration("Xe-HPC", "12p72", images=False, local_memory=128 * 1024)
_XE_LPG = IntelGeneration("Xe-LPG", "12p71")
_XE2 = IntelGeneration("Xe2", "2", local_memory=128 * 1024)
_XE3 = IntelGeneration("Xe3", "3", local_memory=128 * 1024)
_NEWER = IntelGeneration("GPU", "", local_memory=0)

_GPUS = (
    Gpu("bdw", _GEN8, "Broadwell", "HD 5500,HD 6000"),
    Gpu("skl", _GEN9, "Skylake", "HD 520,HD 530"),
    Gpu("kbl", _GEN9, "Kaby Lake", "HD 620,HD 630"),
    Gpu("cfl", _GEN9, "Coffee Lake", "UHD 630"),
    Gpu("apl bxt", _GEN9_LP, "Apollo Lake", "HD 500,HD 505"),
    Gpu("glk", _GEN9_LP, "Gemini Lake", "UHD 600,UHD 605"),
    Gpu("whl", _GEN9, "Whiskey Lake"),
    Gpu("aml", _GEN9, "Amber Lake"),
    Gpu("cml", _GEN9, "Comet Lake"),
    Gpu("icllp icl", _GEN11, "Ice Lake", "Iris Plus G7"),
    Gpu("lkf", _GEN11_LP, "Lakefield"),
    Gpu("ehl jsl", _GEN11_LP, "Elkhart Lake, Jasper Lake"),
    Gpu("tgllp tgl", _XE_LP, "Tiger Lake", "Iris Xe G7", True),
    Gpu("rkl", _XE_LP, "Rocket Lake", "UHD 750"),
    Gpu("adl-s rpl-s", _XE_LP, "Alder Lake S, Raptor Lake S", "UHD 770", True),
    Gpu("adl-p rpl-p", _XE_LP, "Alder Lake P, Raptor Lake P", "", True),
    Gpu("adl-n", _XE_LP, "Alder Lake N", "N100"),
    Gpu("dg1", replace(_XE_LP, old_ip_version=0x0C0001), "DG1", "Iris Xe MAX"),
    Gpu(
        "acm-g10 dg2-g10 ats-m150 dg2",
        replace(_XE_HPG, old_ip_version=0x0C0701),
        "Alchemist",
        "Arc A580,Arc A750,Arc A770,Flex 170",
        True,
    ),
    Gpu("acm-g11 dg2-g11 ats-m75", _XE_HPG, "Alchemist", "Arc A310,Arc A380,Flex 140", True),
    Gpu("acm-g12 dg2-g12", _XE_HPG, "Alchemist", "Arc A570M,Arc Pro A60"),
    Gpu("pvc-sdv", _XE_HPC, "Ponte Vecchio prototype"),
    Gpu(
        "pvc", replace(_XE_HPC, old_ip_version=0x0C0801), "Ponte Vecchio", "Max 1100,Max 1550", True
    ),
    Gpu("pvc-vg", _XE_HPC, "Ponte Vecchio VG"),
    Gpu("mtl-u mtl-s mtl-m arl-u arl-s mtl", _XE_LPG, "Meteor Lake U, Arrow Lake S", "", True),
    Gpu("mtl-h mtl-p", _XE_LPG, "Meteor Lake H", "", True),
    Gpu("arl-h", _XE_LPG, "Arrow Lake H", "Arc 130T,Arc 140T", True),
    Gpu("bmg-g21 bmg", _XE2, "Battlemage", "Arc B570,Arc B580", True, (0x05004000, 0x05004004)),
    Gpu("lnl-m", _XE2, "Lunar Lake", "Arc 130V,Arc 140V", True),
    Gpu("ptl-h ptl", _XE3, "Panther Lake H", "", True),
    Gpu("ptl-u", _XE3, "Panther Lake U"),
)
_BY_ACRONYM = {acronym: gpu for gpu in _GPUS for acronym in gpu.names.split()}


def gpu_of(name: str) -> Gpu:
    """The row for a target's name. A newer ocloc knows more than the table does."""
    acronym = name.removeprefix(PREFIX)
    unstepped = _BY_ACRONYM.get(re.sub(r"(-x[lt])?-[a-d]\dp?(-vg)?$", "", acronym))
    return _BY_ACRONYM.get(acronym) or Gpu(acronym, unstepped.generation if unstepped else _NEWER)


def acronym_for(gpu: Gpu, tool: ocloc.Ocloc) -> str | None:
    return next((name for name in gpu.names.split() if name in tool.acronyms), None)


def all_targets() -> list[Target]:
    tool = ocloc.installed()
    newer = [n for n in tool.acronyms if n not in _BY_ACRONYM and not _FAMILY.fullmatch(n)]
    return [_target(gpu, tool) for gpu in (*_GPUS, *map(gpu_of, newer))]


def target_name(gpu: Gpu) -> str:
    return PREFIX + gpu.names.split()[0]


def _target(gpu: Gpu, tool: ocloc.Ocloc) -> Target:
    generation = gpu.generation
    too_new = not (tool.problem or acronym_for(gpu, tool))
    description = ", ".join(filter(None, [f"Intel {generation.description}", gpu.description]))
    if tool.problem:
        description += " (needs ocloc)"
    elif too_new:
        description += " (not in this ocloc)"
    return Target(
        target_name(gpu),
        BACKEND,
        _profile(generation),
        description,
        generation.local_memory,
        groups=("intel", "all") if gpu.current and not too_new else (),
        products=tuple(filter(None, gpu.products.split(","))),
    )


def _profile(generation: IntelGeneration) -> Profile:
    offered = {
        _EXTENSIONS: True,
        _OPENCL_2_EXTENSIONS: generation.opencl_2,
        _IMAGE_EXTENSIONS: generation.images,
        _MIPMAP_EXTENSIONS: generation.images and generation.opencl_2,
        "cl_khr_fp64": generation.doubles,
        "cl_khr_subgroups": generation.khr_subgroups,
    }
    image_macros = ["__IMAGE_SUPPORT__=1"] if generation.images else []
    return replace(
        PROFILE,
        macros=("__OPENCL_VERSION__=300", *image_macros),
        extensions=tuple(name for names, on in offered.items() if on for name in names.split()),
        on_request=(),
    )
