"""Images in a module, against the same kernels from source."""

import re

import pytest

import clkiln
from conformance.builtins import image_kernels, images
from conformance.images import load_image
from tests.backends.modules.making import OPTIONS, compiled, image, written


def built(folder, shape, targets):
    """From source, from SPIR-V 1.4, and from 1.2, which has no sign for a texel."""
    newer = compiled(folder, shape, image_kernels.program_text(shape))
    source, older = newer.with_suffix(".cl"), newer.with_suffix(".old.spv")
    options = [*OPTIONS, "--spirv-version=1.2"]
    older.write_bytes(
        image(clkiln.build(source, folder / "old", targets="spirv", options=options), "spirv")
    )
    for name, path in {"source": source, "newer": newer, "older": older}.items():
        clkiln.build(path, folder / f"{name}.clbin", targets=targets, options=OPTIONS)


@pytest.mark.gpu
@pytest.mark.parametrize("shape", ["image1d_buffer_t", "image2d_t", "image2d_array_t", "image3d_t"])
def test_every_format_and_sampler_on_nvidia(on_gpu, shape):
    folder, queue = on_gpu(lambda folder: built(folder, shape, "sm_90"))
    source = load_image(queue.context, folder / "source.clbin", "sm_90")
    for name in ("newer", "older"):
        ours = load_image(queue.context, folder / f"{name}.clbin", "sm_90")
        outcome = images.check(queue, ours, source, shape)
        assert outcome.verdict == "pass", outcome


def accesses(bundle):
    """Each kernel's head, and its accesses with their operands' names. A sign changes no code."""
    text = re.sub(r"%\w+", "", image(bundle, "compute_80").decode()).replace(".v4.u32", ".v4.s32")
    pattern = r"\.samplerref \S+ = .*|\.entry[^{]*|\b(?:tex|sust|suld|txq|suq)\..*"
    return set(re.findall(pattern, text))


@pytest.mark.slow
@pytest.mark.parametrize("shape", image_kernels.SHAPES)
def test_nvidias_accesses_are_those_of_source(tmp_path, shape):
    built(tmp_path, shape, "compute_80")
    wanted = accesses(tmp_path / "source.clbin")
    assert any(one.startswith("tex.") for one in wanted)
    assert accesses(tmp_path / "newer.clbin") == accesses(tmp_path / "older.clbin") == wanted


IN_AN_OBJECT = """OpCapability Addresses OpCapability Kernel OpCapability ImageBasic
OpCapability Sampled1D OpMemoryModel Physical64 OpenCL OpEntryPoint Kernel %k "k"
%void = OpTypeVoid %int = OpTypeInt 32 0 %zero = OpConstant %int 0
%image = OpTypeImage %void 1D 0 0 0 0 Unknown ReadOnly %object = OpTypeStruct %image
%whole = OpTypePointer Function %object %member = OpTypePointer Function %image
%out = OpTypePointer CrossWorkgroup %int
%of_setter = OpTypeFunction %void %whole %image %of_kernel = OpTypeFunction %void %out %image
%set = OpFunction %void DontInline %of_setter
%this = OpFunctionParameter %whole %given = OpFunctionParameter %image %a = OpLabel
%to = OpAccessChain %member %this %zero OpStore %to %given OpReturn OpFunctionEnd
%k = OpFunction %void None %of_kernel
%place = OpFunctionParameter %out %in = OpFunctionParameter %image %b = OpLabel
%own = OpVariable %whole Function %nothing = OpFunctionCall %void %set %own %in
%from = OpAccessChain %member %own %zero %kept = OpLoad %image %from
%width = OpImageQuerySizeLod %int %kept %zero OpStore %place %width OpReturn OpFunctionEnd"""


def test_an_object_may_hold_an_image_as_in_unoptimised_sycl(tmp_path):
    path = written(tmp_path, "k.spvasm", IN_AN_OBJECT)
    bundle = clkiln.build(path, tmp_path / "k.clbin", targets="compute_80")
    assert re.search(rb"txq\.width.*\[k_param_1\]", image(bundle, "compute_80"))
