"""Sets the macros that a target predefines beside those of the runtime's compiler."""

import functools
import re
import subprocess
import tempfile
from pathlib import Path

import clkiln
from clkiln.backends.registry import CATALOGUE
from clkiln.compiler import clang
from clkiln.compiler.options import Options
from conformance.corpus import Source
from conformance.runtimes.gpus import Gpu
from conformance.runtimes.trees import Runtime

STANDARDS = ("CL1.2", "CL2.0", "CL3.0")

# No driver lists its macros, so each that its libraries spell is asked about.
_MACRO = re.compile(
    rb"(?:(?<![\w-])|(?<=-D))(?:(?:__)?cl_(?:khr|amd|intel|ext|clang)_\w+|__opencl_c_\w+|CLK?_[A-Z]\w+"
    rb"|__(?:AMD|amdgcn|GFX|gfx|HAS_|SPIR|OPENCL|IMAGE|ENDIAN|EMBEDDED|FAST|INTEL)\w*|FP_\w+)"
)
_LIBRARIES = re.compile(r"lib(amdocl|amd_comgr|igdrcl|igdfcl|opencl-clang|ocloc)")
_DEFINITION = re.compile(rb"MACRO (\w+)=\((.*?)\)\n")
# Differences that are meant. docs/targets.md gives the reasons.
_OF_CLANG_S_VERSION = (
    r"__(VERSION__|clang_\w+|ELF__|GNUC_\w+|GXX_\w+|GCC_\w+|STDC_EMBED_\w+|FPCLASS_\w+|half"
    r"|\w+_NORM_MAX__|MEMORY_SCOPE_\w+|opencl_c_named_address_space_builtins"
    r"|opencl_subgroup_builtins|U?INT\w+_C|BOOL_WIDTH__)|NULL|CLK_NULL_RESERVE_ID|CLK_UNORM_INT_101010_2|CL_VERSION_3_1"
)
_LISTED = {
    "amd": (
        r"__OPENCL_VERSION__|__IMAGE_SUPPORT__|CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE"
        r"|cl_khr_(gl_sharing|image2d_from_buffer|subgroups)|__AMDGCN_WAVEFRONT_SIZE_*"
    ),
    "intel": (
        r"cl_khr_gl_\w+|cl_intel_sharing_format_query|CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE"
        r"|cl_intel_subgroup_extended_block_read|cl_khr_subgroup_named_barrier"
        r"|__opencl_c_ext_fp16_\w+_atomic_add"
    ),
}
# The older runtimes'. Debian's ROCm before 7 reads a header that was compiled for no processor.
_HIDDEN_BY_THE_HEADER = (
    r"__(gfx|GFX|amdgcn_|AMDGCN_|HAS_|PIC|pic)\w+|FP_FAST_FMAF?|cl_khr_depth_images"
)
_LISTED_BY_RUNTIME = {
    "rocm-stable": _HIDDEN_BY_THE_HEADER,
    "rocm-sid": _HIDDEN_BY_THE_HEADER,
    "intel-oldstable": (
        r"FP_FAST_FMAF|__SPIR__|cl_intel_(dot_accumulate|kernel_allocations_info)|cl_ext_float_atomics"
        r"|cl_khr_(spir|spirv_\w+|expect_assume|extended_bit_ops|external_memory|icd_unloadable)"
        r"|\w+_integer_dot_product\w*"
    ),
}

Differences = dict[str, tuple[str | None, str | None]]  # ours and theirs; None is undefined


def differences(gpu: Gpu, standard: str) -> Differences | None:
    """None if the runtime does not take the standard."""
    command = clang.language_command(
        CATALOGUE.target(gpu.target).profile, Options(standard=standard)
    )
    listed = subprocess.check_output([*command, "-E", "-dM", "-"], input="", text=True)
    names = {*re.findall(r"(?m)^#define (\w+)", listed), *_spelled_by(gpu.runtime)}
    with tempfile.TemporaryDirectory() as folder:
        source = Source("probe", Path(folder, "probe.cl"), (f"-cl-std={standard}", "-w"))
        source.path.write_text(_probe(sorted(names)))
        built = clkiln.build(
            source.path, Path(folder, "probe"), targets=gpu.target, options=source.options
        )
        ours = _read(built.read_bytes())
        theirs = _read(gpu.ask(functools.partial(gpu.binary, source)))
    pairs = {name: (ours.get(name), theirs.get(name)) for name in sorted({*ours, *theirs})}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]} if theirs else None


def unlisted(gpu: Gpu, found: Differences) -> Differences:
    of_vendor = _LISTED[CATALOGUE.target(gpu.target).backend]
    of_runtime = _LISTED_BY_RUNTIME.get(gpu.runtime_name, "")
    listed = re.compile(f"{_OF_CLANG_S_VERSION}|{of_vendor}|{of_runtime}")
    return {name: pair for name, pair in found.items() if not listed.fullmatch(name)}


def _probe(names: list[str]) -> str:
    """A program whose constant data spells out each of the macros that is defined."""
    asked = "".join(f'#ifdef {n}\n"MACRO {n}=" SPELL(({n})) "\\n"\n#endif\n' for n in names)
    return (
        "#define QUOTE(value) #value\n#define SPELL(name) QUOTE(name)\n"
        f"constant char text[] =\n{asked};\n"
        "kernel void k(global char *out, int at) { *out = text[at]; }\n"
    )


@functools.cache
def _spelled_by(runtime: Runtime) -> set[str]:
    found = runtime.libraries.rglob("lib*.so*")
    files = {file.resolve() for file in found if _LIBRARIES.match(file.name)}
    return {name.decode() for file in files for name in set(_MACRO.findall(file.read_bytes()))}


def _read(binary: bytes) -> dict[str, str]:
    """Some headers define a feature as nothing, or as 0x1."""
    pairs = ((name.decode(), value.decode()) for name, value in _DEFINITION.findall(binary))
    return {name: "1" if value in ("", "0x1") else value for name, value in pairs}
