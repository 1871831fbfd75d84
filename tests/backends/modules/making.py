"""Makes modules, and runs what is built from them. AMD's code is interpreted."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import clkiln
from clkiln.backends.matching import only_image
from clkiln.bundle.reader import Bundle
from conformance.launch import Buffer, Launch, run_once
from conformance.producers import PRODUCERS

HERE = Path(__file__).parent
CONSTANTS = HERE / "constants.spvasm"
AMD, OPTIONS = "gfx1100", ["-cl-std=CL2.0", "-w"]
IDS = np.arange(64)
NEEDS_OCLOC = pytest.mark.skipif(not shutil.which("ocloc"), reason="needs ocloc")
ONE_OPERATION = """; Version: 1.3
OpCapability Addresses OpCapability Kernel OpCapability Linkage OpCapability Int64
OpCapability Groups {capabilities}
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k" %ids
OpDecorate %ids BuiltIn GlobalInvocationId
OpDecorate %ids LinkageAttributes "__spirv_BuiltInGlobalInvocationId" Import
%void = OpTypeVoid %bool = OpTypeBool %int = OpTypeInt 32 0 %long = OpTypeInt 64 0
%float = OpTypeFloat 32 %long3 = OpTypeVector %long 3
{types}
%input = OpTypePointer Input %long3 %pointer = OpTypePointer CrossWorkgroup %int
%signature = OpTypeFunction %void %pointer
%zero = OpConstant %int 0 %one = OpConstant %int 1 %work = OpConstant %int 2
%sub = OpConstant %int 3 %unset = OpUndef %int %ids = OpVariable %input Input
%k = OpFunction %void None %signature %out = OpFunctionParameter %pointer %entry = OpLabel
%all = OpLoad %long3 %ids %id = OpCompositeExtract %long %all 0
%place = OpPtrAccessChain %pointer %out %id %x = OpLoad %int %place
{operation}
OpStore %place %y OpReturn OpFunctionEnd"""


def run(queue, bundle, kernel="k", *more, **loading):
    out = Buffer(np.zeros(64, np.int32), output=True)
    program = clkiln.load(queue.context, bundle, **loading)
    return run_once(queue, program, Launch(kernel, (64,), (16,), [out, *more]))[0].tolist()


def image(bundle, target):
    with Bundle.open(bundle) as opened:
        return opened.read(only_image(opened.program(), target))


def written(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def compiled(folder, name, text, producer="clang", options=OPTIONS):
    PRODUCERS[producer](written(folder, f"{name}.cl", text), folder / f"{name}.spv", options)
    return folder / f"{name}.spv"


def operated(queue, folder, given, operation, capabilities="", types=""):
    """What `operation` makes of each work-item's %x, as %y."""
    text = ONE_OPERATION.format(capabilities=capabilities, types=types, operation=operation)
    path = written(folder, "k.spvasm", text)
    built = clkiln.build(path, folder / "k.clbin", targets=[AMD, "compute_70"])
    launch = Launch("k", (64,), (64,), [Buffer(given.astype(np.int32), output=True)])
    return run_once(queue, clkiln.load(queue.context, built), launch)[0].tolist()
