"""Modules that cannot be built, and what the error says."""

import pytest

import clkiln
from tests.backends.modules.making import AMD, CONSTANTS, written

SHADER = """OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main"
%void = OpTypeVoid
%signature = OpTypeFunction %void
%main = OpFunction %void None %signature
%entry = OpLabel
OpReturn
OpFunctionEnd"""


def edited(old, new):
    return CONSTANTS.read_text().replace(old, new, 1)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (SHADER, "", "a shader for Vulkan"),
        (edited("OpStore %out %all", "OpStore %out %high"), "", r"k.spvasm:\d+: .*invalid SPIR-V"),
        (edited("OpCapability Int64", "OpCapability Int64 OpCapability Pipes"), "", "Pipes"),
        (edited("%k = ", "%huge = OpTypeInt 128 0\n%k = "), "", r"number of bits \(128\)"),
        (edited("Physical64", "Physical32"), "", "32-bit addresses"),
        (
            edited(
                "OpCapability Int64", "OpCapability Int64 OpCapability SubgroupDispatch"
            ).replace('"k"', '"k" OpExecutionMode %k SubgroupSize 16'),
            "",
            "the kernel k needs sub-groups of 16, and this GPU's have 32",
        ),
        (edited("", ""), "-DSPEC_9=1", "SPEC_9 is no specialization constant here; it has SPEC_1"),
        (edited("", ""), "-DSPEC_1=0.5", "SPEC_1"),
        (edited("", ""), "-DSPEC_1=bytes:01", "SPEC_1 has 4 bytes, not 1"),
        (
            edited("%k = ", "%array = OpTypeArray %int %next\n%k = "),
            "--late SPEC_1:int",
            "used by OpTypeArray.*build a variant",
        ),
    ],
    ids=range(10),
)
def test_a_refusal_names_its_cause(tmp_path, text, options, message):
    path = written(tmp_path, "k.spvasm", text)
    with pytest.raises(clkiln.BuildError, match=message):
        clkiln.build(path, tmp_path / "k.clbin", targets="sm_90", options=options)


def test_a_gpu_without_images_says_so(module, tmp_path):
    with pytest.raises(clkiln.BuildError, match="ImageBasic"):
        clkiln.build(module, tmp_path / "k.clbin", targets="gfx942")


@pytest.mark.parametrize("length", [0, 3, 20, 24, 402, 4000])
def test_a_module_that_is_cut_short_is_invalid(module, tmp_path, length):
    (tmp_path / "k.spv").write_bytes(module.read_bytes()[:length])
    with pytest.raises(clkiln.BuildError, match="invalid SPIR-V"):
        clkiln.build(tmp_path / "k.spv", tmp_path / "k.clbin", targets=AMD)
