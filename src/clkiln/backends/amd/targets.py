"""AMD's processors, and the language that its runtime offers on them."""

from dataclasses import dataclass

from clkiln.backends.extensions import BASIC, IMAGES, OPENCL_2
from clkiln.compiler.target import Profile, Target

BACKEND = "amd"
TRIPLE = "amdgcn-amd-amdhsa"

_EXTENSIONS = (
    f"{BASIC} {OPENCL_2} cl_khr_fp64 cl_khr_fp16 cl_khr_subgroups __opencl_c_subgroups "
    "cl_khr_gl_sharing cl_amd_media_ops cl_amd_media_ops2"
)
_IMAGE_EXTENSIONS = f"{IMAGES} cl_khr_depth_images cl_khr_image2d_from_buffer"


@dataclass(frozen=True)
class Simd:
    wave_size: int
    max_waves: int
    registers: int  # vector registers in each lane
    granule: int  # the unit in which they are given out
    holds_accumulators: bool = False  # among those registers


_GCN, _CDNA2 = Simd(64, 10, 256, 4), Simd(64, 8, 512, 8, holds_accumulators=True)
_RDNA1, _RDNA2, _LARGE = Simd(32, 20, 1024, 8), Simd(32, 16, 1024, 16), Simd(32, 16, 1536, 24)


@dataclass(frozen=True)
class Processor:
    name: str
    simd: Simd
    description: str
    products: str = ""  # with commas between
    current: bool = False  # in the group `amd`
    generic: str = ""  # the generic target whose code it also runs
    images: bool = True
    local_memory: int = 64 * 1024

    @property
    def is_generic(self) -> bool:
        return self.name.endswith("-generic")

    @property
    def loadable(self) -> bool:
        """Whether AMD's current runtime knows the processor."""
        return not self.name.startswith(("gfx6", "gfx7"))

    @property
    def code_object_version(self) -> int:
        return 6 if self.is_generic else 5

    @property
    def members(self) -> tuple[str, ...]:
        """The devices that run this processor's code."""
        if not self.is_generic:
            return (self.name,)
        return tuple(row.name for row in PROCESSORS.values() if row.generic == self.name)


_GFX9, _GFX94, _GFX101 = "gfx9-generic", "gfx9-4-generic", "gfx10-1-generic"
_GFX103, _GFX11, _GFX12 = "gfx10-3-generic", "gfx11-generic", "gfx12-generic"

PROCESSORS = {
    row.name: row
    for row in (
        Processor(
            "gfx600", _GCN, "GCN 1, Tahiti", "HD 7950,HD 7970,R9 280X", local_memory=32 * 1024
        ),
        Processor(
            "gfx601",
            _GCN,
            "GCN 1, Cape Verde or Pitcairn",
            "HD 7700,HD 7750,HD 7770,HD 7850,HD 7870,Cape Verde,Verde",
            local_memory=32 * 1024,
        ),
        Processor("gfx602", _GCN, "GCN 1, Oland", "R7 240", local_memory=32 * 1024),
        Processor("gfx700", _GCN, "GCN 2 APU, Kaveri"),
        Processor("gfx701", _GCN, "GCN 2, Hawaii", "FirePro W9100"),
        Processor("gfx702", _GCN, "GCN 2, Hawaii", "R9 290,R9 290X,R9 390,R9 390X"),
        Processor("gfx703", _GCN, "GCN 2 APU, Kabini"),
        Processor("gfx704", _GCN, "GCN 2, Bonaire", "HD 7790,R7 260X"),
        Processor("gfx801", _GCN, "GCN 3 APU, Carrizo"),
        Processor("gfx802", _GCN, "GCN 3, Tonga", "R9 285,R9 380"),
        Processor(
            "gfx803", _GCN, "GCN 3 or 4", "R9 Fury,R9 Nano,RX 470,RX 480,RX 560,RX 570,RX 580"
        ),
        Processor("gfx805", _GCN, "GCN 3, Tonga Pro", "FirePro S7150"),
        Processor("gfx810", _GCN, "GCN 3 APU, Stoney"),
        Processor("gfx900", _GCN, "GCN 5", "RX Vega 56,RX Vega 64,MI25", generic=_GFX9),
        Processor("gfx902", _GCN, "GCN 5 APU", generic=_GFX9),
        Processor("gfx904", _GCN, "GCN 5", generic=_GFX9),
        Processor("gfx906", _GCN, "GCN 5", "Radeon VII,MI50,MI60", generic=_GFX9),
        Processor("gfx908", _GCN, "CDNA", "MI100"),
        Processor("gfx909", _GCN, "GCN 5 APU", generic=_GFX9),
        Processor("gfx90a", _CDNA2, "CDNA 2", "MI210,MI250,MI250X", True),
        Processor("gfx90c", _GCN, "GCN 5 APU", generic=_GFX9),
        Processor("gfx942", _CDNA2, "CDNA 3", "MI300A,MI300X,MI325X", True, _GFX94, images=False),
        Processor("gfx950", _CDNA2, "CDNA 4", "MI350X,MI355X", True, _GFX94, False, 160 * 1024),
        Processor("gfx1010", _RDNA1, "RDNA", "RX 5600 XT,RX 5700,RX 5700 XT", generic=_GFX101),
        Processor("gfx1011", _RDNA1, "RDNA", "Pro V520", generic=_GFX101),
        Processor("gfx1012", _RDNA1, "RDNA", "RX 5500,RX 5500 XT", generic=_GFX101),
        Processor("gfx1013", _RDNA1, "RDNA APU", generic=_GFX101),
        Processor(
            "gfx1030", _RDNA2, "RDNA 2", "RX 6800,RX 6800 XT,RX 6900 XT,RX 6950 XT", True, _GFX103
        ),
        Processor("gfx1031", _RDNA2, "RDNA 2", "RX 6700,RX 6700 XT,RX 6750 XT", generic=_GFX103),
        Processor("gfx1032", _RDNA2, "RDNA 2", "RX 6600,RX 6600 XT,RX 6650 XT", generic=_GFX103),
        Processor("gfx1033", _RDNA2, "RDNA 2 APU", "Steam Deck", generic=_GFX103),
        Processor("gfx1034", _RDNA2, "RDNA 2", "RX 6400,RX 6500 XT", generic=_GFX103),
        Processor("gfx1035", _RDNA2, "RDNA 2 APU", "660M,680M", generic=_GFX103),
        Processor("gfx1036", _RDNA2, "RDNA 2 APU", generic=_GFX103),
        Processor("gfx1100", _LARGE, "RDNA 3", "RX 7900 XT,RX 7900 XTX,Pro W7900", True, _GFX11),
        Processor("gfx1101", _LARGE, "RDNA 3", "RX 7700 XT,RX 7800 XT", True, _GFX11),
        Processor("gfx1102", _RDNA2, "RDNA 3", "RX 7600,RX 7600 XT", True, _GFX11),
        Processor("gfx1103", _RDNA2, "RDNA 3 APU", "760M,780M", True, _GFX11),
        Processor("gfx1150", _RDNA2, "RDNA 3.5 APU", "880M,890M", generic=_GFX11),
        Processor("gfx1151", _LARGE, "RDNA 3.5 APU", "8050S,8060S", True, _GFX11),
        Processor("gfx1152", _RDNA2, "RDNA 3.5 APU", "840M,860M", generic=_GFX11),
        Processor("gfx1153", _RDNA2, "RDNA 3.5 APU", generic=_GFX11),
        Processor("gfx1200", _LARGE, "RDNA 4", "RX 9060 XT", True, _GFX12),
        Processor("gfx1201", _LARGE, "RDNA 4", "RX 9070,RX 9070 XT", True, _GFX12),
        Processor(_GFX9, _GCN, "GCN 5, any", current=True),
        Processor(_GFX94, _CDNA2, "CDNA 3 or 4, any", images=False),
        Processor(_GFX101, _RDNA1, "RDNA, any", current=True),
        Processor(_GFX103, _RDNA2, "RDNA 2, any", current=True),
        Processor(_GFX11, _RDNA2, "RDNA 3 or 3.5, any", current=True),
        Processor(_GFX12, _LARGE, "RDNA 4, any"),
    )
}


def machine_flags(processor: Processor) -> tuple[str, ...]:
    """For clang -cc1. With neither xnack nor sramecc set, the code runs under any setting."""
    return (
        *("-target-cpu", processor.name, f"-mcode-object-version={processor.code_object_version}"),
        *("-mrelocation-model", "pic", "-pic-level", "2", "-mframe-pointer=none"),
    )


def _target(row: Processor) -> Target:
    image_macros = ["__IMAGE_SUPPORT__=1"] if row.images else []
    image_extensions = _IMAGE_EXTENSIONS.split() if row.images else []
    profile = Profile(
        llvm=22,
        triple=TRIPLE,
        flags=(
            *machine_flags(row),
            *("-fvisibility=hidden", "-fapply-global-visibility-to-externs", "-fgnu-keywords"),
            "-Werror=atomic-alignment",
        ),
        macros=("__OPENCL_VERSION__=200", "__AMD__=1", *image_macros),
        extensions=(*_EXTENSIONS.split(), *image_extensions),
        flag_macros="__(gfx|GFX|amdgcn|AMDGCN|HAS_|opencl_c_)|FP_FAST_FMA",
    )
    return Target(
        row.name,
        BACKEND,
        profile,
        f"AMD {row.description}",
        row.local_memory,
        groups=("amd", "all") if row.current else (),
        products=tuple(filter(None, row.products.split(","))),
    )


TARGETS = tuple(_target(row) for row in PROCESSORS.values() if row.loadable)
UNLOADABLE = tuple(_target(row) for row in PROCESSORS.values() if not row.loadable)
