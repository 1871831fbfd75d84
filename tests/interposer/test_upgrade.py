"""`--upgrade`, and programs from SPIR-V. The scripted driver plays NVIDIA's for the queries."""

import json
import os
import re
import subprocess
import sys

import pytest

from clkiln.compiler import extensions
from clkiln.compiler.clang import llvm_tool
from conformance.amd.interpreter import installation
from tests.conftest import HAS_GPU
from tests.fake_driver import script
from tests.interposer.conftest import HERE

ASK = {}
OF_THE_API = {
    *("cl_ext_cxx_for_opencl", "cl_khr_il_program"),
    *("cl_khr_spirv_no_integer_wrap_decoration", "cl_khr_spirv_linkonce_odr"),
}
SPIRV = [f"SPIR-V_1.{minor}" for minor in range(5)]
INVALID_VALUE, INVALID_OPERATION, INVALID_SPEC_ID = -30, -59, -71

SUMS = """
kernel void k(global int *out) {
#if defined(cl_khr_subgroups) && defined(cl_khr_subgroup_shuffle) && defined(cl_khr_fp16)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    int is_rounded = (half)2049 < 2049.f;
    out[get_global_id(0)] = sub_group_reduce_add(1) + sub_group_shuffle(N, 0) + is_rounded;
#else
    out[get_global_id(0)] = -1;
#endif
}"""
SUMS_OF_100 = [133] * 32 + [109] * 8
# Gives `a + (flag ? (int)b : 0)`, and what `more` adds.
MODULE = """
OpCapability Addresses
OpCapability Kernel
OpCapability Linkage
OpMemoryModel Physical64 OpenCL
{entry}
OpDecorate %a SpecId 1
OpDecorate %flag SpecId 2
OpDecorate %b SpecId 7
{linkage}
%int = OpTypeInt 32 0
%float = OpTypeFloat 32
%bool = OpTypeBool
%void = OpTypeVoid
%pointer = OpTypePointer CrossWorkgroup %int
%of_kernel = OpTypeFunction %void %pointer
%of_more = OpTypeFunction %int
%zero = OpConstant %int 0
%a = OpSpecConstant %int 5
%flag = OpSpecConstantFalse %bool
%b = OpSpecConstant %float 20
%more = OpFunction %int None %of_more
{more}
OpFunctionEnd
{kernel}
"""
KERNEL = """
%k = OpFunction %void None %of_kernel
%out = OpFunctionParameter %pointer
%start = OpLabel
%whole = OpConvertFToS %int %b
%chosen = OpSelect %int %flag %whole %zero
%sum = OpIAdd %int %a %chosen
%added = OpFunctionCall %int %more
%all = OpIAdd %int %sum %added
OpStore %out %all
OpReturn
OpFunctionEnd
"""
SET = [[7, "0000c842"], [1, "03000000"], [2, "09"]]  # gives 103


def write_modules(folder):
    entry, linkage = 'OpEntryPoint Kernel %k "k"', 'OpDecorate %more LinkageAttributes "more"'
    parts = {
        "k": (entry, "", "%body = OpLabel\nOpReturnValue %zero", KERNEL),
        "main": (entry, f"{linkage} Import", "", KERNEL),
        "more": ("", f"{linkage} Export", "%body = OpLabel\nOpReturnValue %a", ""),
    }
    for name, texts in parts.items():
        text = MODULE.format(
            **dict(zip(("entry", "linkage", "more", "kernel"), texts, strict=True))
        )
        assembler = llvm_tool(19, "llvm-spirv").with_name("spirv-as")
        command = [assembler, "--target-env", "spv1.0", "-o", folder / f"{name}.spv", "-"]
        subprocess.run(command, input=text.encode(), check=True)


class Machine:
    """A platform, and the way to run the client on it."""

    def __init__(self, cli, folder, platform, environment):
        self._cli, self.folder, self._platform = cli, folder, platform
        self._environment = environment
        self.target = "gfx1100" if platform == "interpreter" else "nvidia"

    def __call__(self, words, *jobs, **variables):
        client = self._client(*jobs)
        ended = self._cli(*words.split(), "--", *client, env=self._environment | variables)
        self.said = ended.stderr
        return list(map(json.loads, ended.stdout.splitlines()))

    def _client(self, *jobs):
        return sys.executable, HERE / "client.py", self._platform, *map(json.dumps, jobs)

    def report_without_clkiln(self):
        environment = os.environ | self._environment
        return json.loads(subprocess.check_output(self._client(ASK), env=environment))

    def source(self, text, **job):
        name = f"{len(list(self.folder.glob('*.cl')))}.cl"
        (self.folder / name).write_text(text)
        return {"file": name, **job}


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    return script.build_icd(tmp_path_factory.mktemp("scripted"))


@pytest.fixture
def posing(cli, tmp_path, scripted):
    def machine(device):
        parts = [script.platform(), device.answering({0x1004: 1024})]
        name = device.answers[script.NAME]
        own = {"FAKE_OPENCL_SCRIPT": str(script.write_script(tmp_path / f"{name}.script", parts))}
        own |= {"OCL_ICD_VENDORS": f"{scripted}/", "FAKE_OPENCL_LOG": str(tmp_path / "builds")}
        return Machine(cli, tmp_path, "Fake", own)

    return machine


@pytest.fixture(
    params=[
        pytest.param("interpreter", marks=pytest.mark.slow),
        pytest.param("NVIDIA", marks=pytest.mark.gpu),
    ]
)
def gpu(request, cli, tmp_path):
    """One that lacks sub-groups and halves, and has a real compiler."""
    if request.param == "NVIDIA" and not HAS_GPU:
        pytest.skip("needs an NVIDIA GPU")
    own = {} if request.param == "NVIDIA" else installation.environment("gfx1100+bare")
    return Machine(cli, tmp_path, request.param, own | {"CLKILN_TEST_ROCM": "rocm-stable"})


def demanding(report):
    """A source that compiles only with each macro that the device reports."""
    features = [name.split()[0] for name in report["features"]]
    names = [name for name in report["extensions"] if name in extensions.EVERYWHERE] + features
    tests = (f"#ifndef {name}\n#error no {name}\n#endif\n" for name in names)
    return "".join(tests) + "kernel void k(global int *out) { *out = 1; }"


def test_a_recording_upgrades_only_the_devices_that_its_bundle_serves(cli, posing, tmp_path):
    hopper, ada = posing(script.nvidia(9, 0)), posing(script.nvidia(8, 9))
    write_modules(tmp_path)
    sums = hopper.source(SUMS, options="-DN=100", asks="nothing")
    module = {"file": "k.spv", "constants": SET, "khr": True, "asks": "origin"}
    seen, *built = hopper("record -o r --upgrade", ASK, sums, module)
    assert built == ["built", [True, ""]]
    own = set(script.nvidia(9, 0).answers[script.EXTENSIONS].split())
    assert set(seen["extensions"]) - own == {*extensions.EVERYWHERE, *OF_THE_API}
    assert sorted(name.split()[0] for name in seen["versioned"]) == sorted(seen["extensions"])
    assert "cl_khr_integer_dot_product 2.0" in seen["versioned"]
    assert set(extensions.EVERYWHERE) < set(seen["platform"]) and len(seen["functions"]) == 2
    assert (seen["il"], seen["ils"]) == (SPIRV, [name.replace("_", " ") for name in SPIRV])
    assert seen["version"] == ["OpenCL", "3.0", "Fake"]
    numbers = {"half": 7, "half_width": 1, "sub_groups": 32, "progress": 1, "dots": 3}
    numbers |= {"fast_dots": 1 + (1 << 32) + (1 << 64), "c++": 1 << 22, "atomics": 0x70007}
    assert {name: seen[name] for name in numbers} == numbers

    cli("build", "r/clkiln.toml", "-t", "sm_90", "--no-il", "-o", "app.clbin", "--emit", "ptx")
    assert any("shfl.sync" in path.read_text() for path in tmp_path.glob("*.ptx"))
    (tmp_path / "builds").unlink()
    assert hopper("exec app.clbin --strict", ASK, sums, module) == [seen, *built]
    assert "\tsource\t" not in (tmp_path / "builds").read_text()
    others = [[1, "04000000"]], [[3, "04000000"]], [[1, "04"]]
    missed, *refused = hopper("exec app.clbin", *(module | {"constants": one} for one in others))
    assert "only this build has -DSPEC_1=bytes:04000000" in missed
    assert "the driver does not take this SPIR-V" in missed
    assert refused == [INVALID_SPEC_ID, INVALID_VALUE]
    (plain,) = ada("exec app.clbin", ASK)
    assert set(plain["extensions"]) == own and not (plain["il"] or plain["sub_groups"])


@pytest.mark.slow
def test_a_cache_gets_no_binary_that_the_added_macros_changed(posing):
    hopper = posing(script.nvidia(9, 0))
    texts = SUMS, SUMS.replace("#if defined", "#if 1 // ")
    jobs = (hopper.source(text, options="-DN=1", asks="binary") for text in texts)
    assert hopper("record -o r --upgrade", *jobs) == [False, True]


@pytest.mark.parametrize("is_built_anew", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_stored_recording_still_upgrades(cli, posing, is_built_anew):
    stored, hopper = HERE / "upgraded1", posing(script.nvidia(9, 0))
    sums = {"file": str(stored / "application.txt"), "options": "-DN=100", "asks": "nothing"}
    module = {"file": str(next(stored.glob("*.spv"))), "constants": SET, "asks": "nothing"}
    bundle = "new.clbin" if is_built_anew else stored / "recorded.clbin"
    if is_built_anew:
        cli("build", stored / "clkiln.toml", "-t", "sm_90", "-o", bundle)
    seen, *built = hopper(f"exec {bundle} --strict --upgrade", ASK, sums, module)
    assert "cl_khr_subgroups" in seen["extensions"] and built == ["built"] * 2


@pytest.mark.slow
def test_an_older_device_gets_the_versioned_queries_and_others_get_nothing(posing):
    old = {script.VERSION: "OpenCL 2.0 ", script.LANGUAGE_VERSION: "OpenCL C 2.0 "}
    (seen,) = posing(script.amd("gfx906:xnack-").answering(old))("exec --compile --upgrade", ASK)
    assert "cl_khr_extended_versioning 1.0" in seen["versioned"]
    assert (seen["numeric"], seen["fast_dots"]) == (2 << 22, 1 + (1 << 32))
    for device in (script.intel(0x3000000), script.amd("gfx1250"), script.nvidia(3, 5)):
        machine = posing(device)
        assert machine("exec --compile --upgrade", ASK) == machine("exec --compile", ASK)
    machine("exec --compile --upgrade", ASK)
    assert "no device was upgraded" in machine.said


@pytest.mark.slow
def test_a_bundle_must_have_been_recorded_so(cli):
    said = cli("exec", HERE / "format2/recorded.clbin", "--upgrade", "--", "true", status=1).stderr
    assert "has no image for --upgrade" in said


def test_the_queries_agree_with_the_programs(gpu):
    seen, queries = gpu(
        "exec --compile --upgrade", ASK, gpu.source(SUMS, options="-DN=1", asks="sub-groups")
    )
    assert queries == {
        "size": [32],
        "count": [2],
        "for three": [96, 1],
        "for too many": [0, 0, 0],
        "required": [0],
        "no input": INVALID_VALUE,
    }
    assert {"__opencl_c_subgroups 3.0", "__opencl_c_ext_fp16_local_atomic_add 3.0"} < {
        *seen["features"]
    }
    cpp = "template <int n> int f() { return n; }\n"
    cpp += "kernel void k(global int *out) { *out = f<__OPENCL_CPP_VERSION__>(); }"
    jobs = (
        gpu.source(demanding(seen), options="-cl-std=CL3.0"),
        gpu.source(cpp, options="-cl-std=CLC++"),
    )
    assert [results[0] for results in gpu("exec --compile --upgrade", *jobs)] == [1, 100]
    assert "left 0 to the driver" in gpu.said


def test_launches_are_watched(cli, gpu):
    scaled = "kernel void k(global int *out) { out[get_global_id(0)] = 3 * get_local_size(0); }"
    jobs = gpu.source(SUMS, options="-DN=100"), gpu.source(scaled)
    gpu("record -o r --upgrade --launches", *jobs)
    cli("build", "r/clkiln.toml", "-t", gpu.target, "-o", "app.clbin")
    assert gpu("exec app.clbin --strict", *jobs) == [SUMS_OF_100, [120] * 40]
    assert re.search("1 of . launch.* specialised", gpu.said)


def test_a_miss_is_what_the_device_promises_or_fails(cli, gpu):
    def giving(expression, start=""):
        return gpu.source(f"{start}\nkernel void k(global int *out) {{ *out = {expression}; }}")

    sums = gpu.source(SUMS, options="-DN=100")
    assert (
        gpu("record -o r --upgrade", sums, {"link": [{"file": sums["file"]}], "options": "-DN=1"})[
            0
        ]
        == SUMS_OF_100
    )
    cli("build", "r/clkiln.toml", "-t", gpu.target, "-o", "app.clbin")
    (gpu.folder / "tests.h").write_text(
        "#if defined(cl_khr_subgroup_ballot) && cl_khr_fp16 + cl_khr_integer_dot_product == 2\n"
        "#define SEEN 1\n#else\n#define SEEN 2\n#endif\n"
    )
    halves = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable"
    good = [
        giving("1"),
        giving("SEEN", '#include "tests.h"') | {"options": f"-I{gpu.folder}"},
        giving("1 + vload_half(0, (global half *)out + 9)"),
        giving("__LINE__ - 3", f"#ifdef cl_khr_fp16\n{halves}\n#endif"),
    ]
    bad = [
        sums | {"options": "-DN=7"},
        giving("sub_group_scan_exclusive_min((char)1)"),
        giving("nextafter((half)*out, (half)1) > 0", halves),
    ]
    linked = [
        {"link": [{"file": one["file"]}], "options": f"-I{gpu.folder} -DN=7"}
        for one in (good[1], *bad)
    ]
    hit, *results = gpu("exec app.clbin", sums, *good, linked[0], *bad, *linked[1:])
    assert hit == SUMS_OF_100
    assert [one[0] for one in results[:5]] == [1] * 5
    for log in results[5:]:
        assert "the bundle cannot answer this build" in log and "Only clkiln supplies" in log
    assert "6 of those failed" in gpu.said


def test_modules_are_recorded_and_served(cli, gpu):
    """With no --upgrade. Linked ones each have their own constants."""
    write_modules(gpu.folder)
    parts = [
        {"file": "main.spv", "constants": SET},
        {"file": "more.spv", "constants": [[1, "e8030000"]]},
    ]
    with_source = [parts[0], gpu.source("int more(void) { return N; }")]
    jobs = (
        {"file": "k.spv", "options": "-DSPEC_1=9"},
        {"file": "k.spv", "constants": SET},
        {"link": parts},
        {"link": [parts[0], {"file": "more.spv"}]},
        {"link": with_source, "options": "-DN=2000"},
    )
    wanted = [5, 103, 1103, 108, 2103]
    assert [one[0] for one in gpu("record -o r", *jobs)] == wanted
    cli("build", "r/clkiln.toml", "--strip", "-t", gpu.target, "-o", "app.clbin")
    seen, *results = gpu("exec app.clbin --strict", ASK, *jobs)
    assert [one[0] for one in results] == wanted and not seen["il"]
    assert seen | {"functions": []} == gpu.report_without_clkiln() | {"functions": []}
    (gpu.folder / "other.spv").write_bytes((gpu.folder / "k.spv").read_bytes() + b"\0\0\1\0")
    assert gpu("exec app.clbin", {"file": "other.spv"}) == [INVALID_OPERATION]


@pytest.mark.slow
def test_a_driver_that_takes_modules_builds_the_misses(cli, tmp_path):
    pocl = Machine(cli, tmp_path, "Portable", {})
    write_modules(tmp_path)
    jobs = [{"file": "k.spv", "constants": one} for one in (SET, [[1, "fdffffff"], *SET[::2]])]
    assert pocl("record -o r", jobs[0])[0][0] == 103
    cli("build", "r/clkiln.toml", "-o", "app.clbin")
    *results, origin = pocl("exec app.clbin", *jobs, jobs[0] | {"asks": "origin"})
    assert [one[0] for one in results] == [103, 97] and origin == [True, ""]
    assert "2 builds answered from app.clbin, 1 missed" in pocl.said
    cli(
        "build",
        "r/clkiln.toml",
        "--late",
        "SPEC_1:int",
        "--late",
        "SPEC_7:float",
        "-o",
        "late.clbin",
    )
    assert [one[0] for one in pocl("exec late.clbin --strict", *jobs)] == [103, 97]

    cli("stubs", "app.clbin", "k.spv", "-o", "stubs")
    stubbed = [
        job | {"file": "stubs/k.spv", "constants": [*job["constants"], [2, "01"]]} for job in jobs
    ]
    hit, missed = pocl("exec app.clbin", *stubbed, CLKILN_RECORD="misses")
    assert hit[0] == 103 and "only this build has -DSPEC_1" in missed
    cli("record", "-o", "r", "--from", "misses")
    cli("build", "r/clkiln.toml", "-o", "app.clbin")
    assert pocl("exec app.clbin --strict", stubbed[1])[0][0] == 97


@pytest.mark.slow
def test_recording_for_a_gpu_that_is_not_there(cli, posing, tmp_path):
    pocl, hopper = Machine(cli, tmp_path, "NVIDIA", {}), posing(script.nvidia(9, 0))
    write_modules(tmp_path)
    module = {"file": "k.spv", "constants": SET}
    seen, results = pocl("record -o r --as sm_90 --upgrade", ASK, module)
    assert results[0] == 103 and seen["il"] == SPIRV
    jobs = [
        pocl.source(demanding(seen), options="-cl-std=CL3.0"),
        pocl.source(SUMS, options="-DN=1"),
        module,
    ]
    jobs = [job | {"asks": "nothing"} for job in jobs]
    assert pocl("record -o r --as sm_90 --upgrade", *jobs) == ["built"] * 3
    cli("build", "r/clkiln.toml", "-t", "sm_90", "-o", "app.clbin")
    assert hopper("exec app.clbin --strict", *jobs) == ["built"] * 3
    assert pocl("exec app.clbin --strict --as sm_90", ASK, *jobs) == [seen, *["built"] * 3]


@pytest.mark.slow
def test_a_customer_s_miss_stays_upgraded(cli, posing, tmp_path):
    hopper = posing(script.nvidia(9, 0))
    jobs = [hopper.source(SUMS, options=f"-DN={n}", asks="nothing") for n in (1, 2)]
    hopper("record -o r --upgrade", jobs[0])
    cli("build", "r/clkiln.toml", "-t", "sm_90", "-o", "app.clbin")
    hopper("exec app.clbin --strict", jobs[1], CLKILN_RECORD="misses")
    cli("record", "-o", "r", "--from", "misses")
    cli("build", "r/clkiln.toml", "-t", "sm_90", "-o", "app.clbin")
    assert hopper("exec app.clbin --strict", *jobs) == ["built"] * 2
