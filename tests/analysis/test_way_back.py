"""Emit, edit and build again."""

import shutil
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest

import clkiln
from clkiln.bundle.reader import Bundle
from conformance.analysis import machine_code

TUTORIAL = Path(__file__).parents[2] / "examples" / "tuning"
SCALE = "kernel void k(global int *out) { out[get_global_id(0)] = get_global_id(0) * 12345; }"


def images(path):
    with Bundle.open(path) as bundle:
        return {one.image.target: bundle.read(one) for one in bundle.programs[0].images}


def run(queue, bundle, kernel, count, *arguments):
    out = np.zeros(count, np.int32)
    buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, out.nbytes)
    cl.Kernel(clkiln.load(queue.context, bundle), kernel)(queue, (count,), None, buffer, *arguments)
    cl.enqueue_copy(queue, out, buffer)
    return out.tolist()


@pytest.mark.parametrize(
    ("target", "stage"),
    [("gfx90a", "s"), ("gfx1100", "s"), ("gfx1100", "ll"), ("sm_90", "ptx"), ("sm_90", "ll")],
)
def test_no_edit_gives_the_same_machine_code(subject, tmp_path, target, stage):
    built = subject(target, emit=(stage,))
    file = tmp_path / f"k.{target}.{stage}"
    file.write_bytes(b"\xef\xbb\xbf" + built.stage(stage).replace(b"\n", b"\r\n"))
    again = images(clkiln.build(file, tmp_path / "again.clbin"))[target]
    assert machine_code(again) == machine_code(built.read())


@pytest.mark.parametrize("stage", ["ll", "spvasm"])
def test_an_edit_changes_the_result_on_pocl(analyze, tmp_path, pocl, stage):
    source, edited = tmp_path / "k.cl", tmp_path / f"k.spirv.{stage}"
    source.write_text(SCALE)
    analyze(source, "-t", "spirv", "--emit", stage, "-o", tmp_path / "a.clbin", command="build")
    edited.write_text(edited.read_text().replace("12345", "777"))
    bundle = clkiln.build([source, edited], tmp_path / "b.clbin", targets="spirv")
    assert run(pocl, bundle, "k", 8) == [777 * index for index in range(8)]


@pytest.mark.parametrize(
    ("target", "stage", "instruction"),
    [("gfx1100", "s", "s_endpgm"), ("sm_90", "ptx", "ret;"), ("gfx1100", "ll", "ret void")],
)
def test_an_error_is_placed_in_the_users_file(subject, tmp_path, target, stage, instruction):
    text = subject(target, emit=(stage,)).stage(stage).decode()
    line = text.count("\n", 0, text.index(instruction)) + 1
    file = tmp_path / f"my edit.{stage}"
    file.write_text(text.replace(instruction, "nonsense 1;", 1))
    with pytest.raises(clkiln.BuildError) as failure:
        clkiln.build(file, tmp_path / "k.clbin", targets=target)
    assert str(failure.value).startswith(f"{file}:{line}:")


@pytest.mark.parametrize(
    ("target", "stage", "stated", "other"),
    [
        ("gfx1100", "s", "gfx1100", "gfx90a"),
        ("gfx1100", "s", "gfx1100", "sm_90"),
        ("sm_90", "ptx", "sm_70", "sm_50"),
        ("sm_90", "ptx", "sm_70", "gfx1100"),
    ],
)
def test_the_wrong_target_is_refused_by_name(subject, tmp_path, target, stage, stated, other):
    file = tmp_path / f"k.{stage}"
    file.write_bytes(subject(target, emit=(stage,)).stage(stage))
    with pytest.raises(clkiln.BuildError, match=f"is written for {stated}, not for {other}"):
        clkiln.build(file, tmp_path / "k.clbin", targets=other)


def test_a_tuned_file_replaces_one_target_and_must_keep_the_signature(tmp_path):
    source, tuned = (
        TUTORIAL / "quarter.cl",
        Path(shutil.copy(TUTORIAL / "quarter.sm_90.ptx", tmp_path)),
    )
    both = {"targets": "sm_80,sm_90", "no_il": True}
    plain = images(clkiln.build(source, tmp_path / "plain.clbin", **both))
    mixed = images(clkiln.build([source, tuned], tmp_path / "mixed.clbin", **both))
    assert plain["sm_80"] == mixed["sm_80"] and plain["sm_90"] != mixed["sm_90"]
    tuned.write_text(tuned.read_text().replace(".u32 quarter_param_1", ".u64 quarter_param_1"))
    with pytest.raises(clkiln.BuildError, match=r"differs from quarter\(global uint\* hits"):
        clkiln.build([source, tuned], tmp_path / "bad.clbin", **both)


def test_the_tutorials_fragments_replace_the_loop(analyze):
    links = ("--link", TUTORIAL / "reverse.ptx", "--link", f"amd={TUTORIAL / 'reverse.s'}")
    for chosen in (links, ("--link", TUTORIAL / "reverse.ll")):
        printed = analyze(TUTORIAL / "quarter.cl", "-t", "gfx90a,gfx1100,sm_90", *chosen, "--dot")
        assert printed.out.count("v_bfrev_b32") >= 2 and "BREV" in printed.out
        assert "depth 2" not in printed.out and not printed.err


def test_the_tutorials_ir_gives_the_same_result_on_pocl(tmp_path, pocl):
    source, points = TUTORIAL / "quarter.cl", np.uint32(1024)
    plain = clkiln.build(source, tmp_path / "a.clbin", targets="spirv")
    tuned = clkiln.build(
        source, tmp_path / "b.clbin", targets="spirv", link=[TUTORIAL / "reverse.ll"]
    )
    hits = run(pocl, tuned, "quarter", 256, points)
    assert hits == run(pocl, plain, "quarter", 256, points)
    assert 4 * sum(hits) / (256 * 1024) == pytest.approx(np.pi, abs=0.01)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("define i32 @reverse_bits(i32 %v) {\n  rat i32 %v\n}", r"f\.ll:2:3: error"),
        ("define i32 @reverse_bits(i64 %v) { ret i32 0 }", r"is i32 \(i32\) in the program, but"),
    ],
)
def test_faults_in_linked_ir(tmp_path, text, message):
    (tmp_path / "f.ll").write_text(text)
    for target in ("gfx1100", "sm_90", "spirv"):
        with pytest.raises(clkiln.BuildError, match=message):
            output, link = tmp_path / "k.clbin", [tmp_path / "f.ll"]
            clkiln.build(TUTORIAL / "quarter.cl", output, targets=target, link=link)


@pytest.mark.parametrize(
    ("target", "statement"),
    [("gfx1100", 'asm("v_what %0" : "+v"(v))'), ("sm_90", 'asm("what.b32 %0;" : "+r"(v))')],
)
def test_an_error_in_inline_assembly_has_its_line(tmp_path, target, statement):
    source = tmp_path / "k.cl"
    source.write_text(
        f"kernel void k(global int *y) {{\n  int v = *y;\n  {statement};\n *y = v; }}"
    )
    with pytest.raises(clkiln.BuildError, match=r"k\.cl:3:3: error"):
        clkiln.build(source, tmp_path / "k.clbin", targets=target)
