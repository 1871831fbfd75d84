"""Modules linked with one another, and with source."""

import pytest

import clkiln
from tests.backends.modules.making import AMD, compiled, image, run, written

TYPES = """typedef struct { int a, b; } small; typedef struct { float f; char c; long l; } middle;
typedef struct { int row[40]; } large;
small swapped(small s, local int *l, private int *p, uchar u);
middle doubled(middle m); large reversed(large l); extern constant int shared_number;
"""
LIBRARY = f"""{TYPES} constant int shared_number = 600000;
small swapped(small s, local int *l, private int *p, uchar u)
{{ return (small){{s.b + *l, s.a + *p + u}}; }}
middle doubled(middle m) {{ m.f *= 2; m.c *= 2; m.l *= 2; return m; }}
large reversed(large l)
{{ large r; for (int i = 0; i < 40; i++) r.row[i] = l.row[39 - i]; return r; }}
"""
CALLER = f"""{TYPES} kernel void k(global int *out) {{
    local int l; l = 10; int p = 20; small s = swapped((small){{1, 2}}, &l, &p, 200);
    middle m = {{1.5f, -3, 4}}, d = doubled(m); large r = reversed((large){{{{7}}}});
    vstore8((int8)(s.a, s.b, d.f, d.c, d.l, m.l, r.row[39], shared_number), 0, out); }}
"""


@pytest.mark.parametrize(
    ("caller", "library"),
    [("spv", "cl"), ("cl", "spv"), pytest.param("spv", "spv", marks=pytest.mark.slow)],
)
def test_modules_and_source_call_one_another(interpreter, tmp_path, caller, library):
    compiled(tmp_path, "k", CALLER)
    compiled(tmp_path, "library", LIBRARY)
    files = tmp_path / f"k.{caller}", tmp_path / "k.clbin"
    built = clkiln.build(*files, targets=[AMD, "sm_90"], link=tmp_path / f"library.{library}")
    assert run(interpreter, built)[:8] == [12, 221, 3, -6, 8, 4, 7, 600000]


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("holder h", "*h.place + h.after"),
        pytest.param("private holder *h", "h->after", marks=pytest.mark.slow),
        pytest.param("local int *private *p", "**p", marks=pytest.mark.slow),
    ],
)
def test_amd_refuses_a_pointer_that_a_module_and_source_lay_out_differently(
    tmp_path, parameter, value
):
    start = f"typedef struct {{ local int *place; int after; }} holder;\nint taken({parameter})"
    library = compiled(tmp_path, "library", f"{start} {{ return {value}; }}")
    body = "{ local int n; holder h = {&n, 1}; *o = taken(%s); }"
    body %= {"holder h": "h", "private holder *h": "&h"}.get(parameter, "&h.place")
    files = (
        written(tmp_path, "k.cl", f"{start};\nkernel void k(global int *o) {body}"),
        tmp_path / "b",
    )
    with pytest.raises(clkiln.BuildError, match="taken has a local or private pointer in memory"):
        clkiln.build(*files, targets=AMD, link=library)
    assert image(clkiln.build(*files, targets="sm_90", link=library), "sm_90")


@pytest.mark.slow
def test_the_spirv_target_links_modules_too(pocl, tmp_path):
    files = compiled(tmp_path, "k", CALLER), tmp_path / "k.clbin"
    built = clkiln.build(*files, targets="spirv", link=compiled(tmp_path, "library", LIBRARY))
    assert run(pocl, built)[:8] == [12, 221, 3, -6, 8, 4, 7, 600000]


@pytest.mark.slow
def test_a_shared_definition_may_be_unused_where_it_stands(interpreter, tmp_path):
    """And a format needs no decoration to be constant."""
    start = """OpCapability Addresses OpCapability Kernel OpCapability Linkage OpCapability Int8
    OpExtension "SPV_KHR_linkonce_odr" %std = OpExtInstImport "OpenCL.std"
    OpMemoryModel Physical64 OpenCL {} OpDecorate %f LinkageAttributes "f" {}
    %int = OpTypeInt 32 0 %gives = OpTypeFunction %int %two = OpConstant %int 2 """
    library = start.format("", "LinkOnceODR")
    library += "%f = OpFunction %int None %gives %a = OpLabel OpReturnValue %two OpFunctionEnd"
    caller = start.format('OpEntryPoint Kernel %k "k"', "Import")
    caller += """%char = OpTypeInt 8 0 %pair = OpTypeArray %char %two %void = OpTypeVoid
    %out = OpTypePointer CrossWorkgroup %int %of_kernel = OpTypeFunction %void %out
    %x = OpConstant %char 120 %end = OpConstant %char 0 %text = OpConstantComposite %pair %x %end
    %whole = OpTypePointer UniformConstant %pair %first = OpTypePointer UniformConstant %char
    %format = OpVariable %whole UniformConstant %text %f = OpFunction %int None %gives OpFunctionEnd
    %k = OpFunction %void None %of_kernel %place = OpFunctionParameter %out %a = OpLabel
    %cast = OpBitcast %first %format %status = OpExtInst %int %std printf %cast
    %got = OpFunctionCall %int %f OpStore %place %got OpReturn OpFunctionEnd"""
    files = written(tmp_path, "k.spvasm", caller), tmp_path / "k.clbin"
    built = clkiln.build(
        *files, targets=[AMD, "sm_90"], link=written(tmp_path, "f.spvasm", library)
    )
    assert run(interpreter, built)[0] == 2
