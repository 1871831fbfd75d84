"""From the page to a file, and from a file to the page."""

import os
import shlex
import subprocess
import sys

import numpy as np
import pyopencl as cl
import pytest

import clkiln
from clkiln.bundle.reader import Bundle
from tests.studio.user import SCALE

pytest.importorskip("playwright")


def run_scale(queue, bundle):
    values = np.arange(64, dtype=np.int32)
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    cl.Kernel(clkiln.load(queue.context, bundle), "scale")(queue, values.shape, None, buffer)
    cl.enqueue_copy(queue, values, buffer)
    return values.tolist()


def targets_in(path):
    with Bundle.open(path) as bundle:
        return [stored.image.target for stored in bundle.program().images]


def rebuilt(user, cli, folder, files):
    """The bytes that the command on show gives for these files."""
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    words = shlex.split(user.copy("Copy the command"))
    cli(*words[1:], "--no-cache", cwd=folder)
    return (folder / words[words.index("-o") + 1]).read_bytes()


def test_stripped_download_runs_and_equals_the_command_lines(user, cli, pocl, tmp_path):
    user.paste(SCALE)
    user.press("Precompile to file")
    user.choose("Radeon RX 7900 XTX", "geforce rtx 4090", "spirv")
    user.dialog.get_by_label("Strip").check()
    path = user.download(tmp_path)

    assert {"gfx1100", "sm_89", "spirv"} <= set(targets_in(path))
    assert run_scale(pocl, path) == [(n * 77) ^ 0x5A5A for n in range(64)]
    assert b"secret_index" not in path.read_bytes() and b"values" not in path.read_bytes()
    assert "The audit passed" in user.dialog.inner_text()
    assert "-t gfx1100,sm_89,spirv" in user.dialog.inner_text()
    assert rebuilt(user, cli, tmp_path / "again", {"saxpy.cl": SCALE}) == path.read_bytes()

    user.press("Python", "tab")
    script = user.copy("Copy the snippet") + "\nprint(kernel.function_name)"
    variables = {**os.environ, "PYOPENCL_CTX": "Portable"}
    shown = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=variables)
    assert shown.split()[-1] == b"scale"


def test_machine_code_alone_with_awkward_names_and_options(user, cli, tmp_path):
    name = 'it\'s $(a) "b" ü??.cl'
    source = '#include "gain.h"\nkernel void scale(global int *v) { *v *= GAIN * SUM; }\n'
    user.drop({name: source.encode()})
    user.page.get_by_label("Build options").fill("'-DSUM=(1 + 2)' -cl-mad-enable")
    user.press("Precompile to file")
    user.choose("h100", "spirv")
    user.dialog.get_by_label("Include portable IL").uncheck()
    user.dialog.get_by_label("Compress").check()
    path = user.download(tmp_path)

    assert targets_in(path) == ["sm_90"]
    assert "--no-il --compress" in user.dialog.inner_text()
    assert "The audit found traces" in user.dialog.inner_text()
    assert rebuilt(user, cli, tmp_path / "again", {name: source}) == path.read_bytes()

    head, body = user.copy("Copy the snippet").split("\n\n")
    (tmp_path / "app.c").write_text(f"{head}\nvoid load(cl_context context) {{\n{body}\n}}\n")
    include = cli("sdk", "--include-dir").stdout.strip()
    subprocess.run(["cc", "-std=c99", "-c", "-I", include, "app.c"], cwd=tmp_path, check=True)
    assert name.replace(".cl", ".clbin").encode() in (tmp_path / "app.o").read_bytes()


def test_edited_spirv_is_what_ships_and_runs(user, cli, pocl, tmp_path):
    user.paste(SCALE)
    user.show_targets("spirv")
    user.press("Edit SPIR-V")
    user.page.get_by_role("tab", name="saxpy.spirv.spvasm").wait_for()
    edited = user.source().replace("OpBitwiseXor", "OpIAdd")
    user.paste(edited)
    user.press("Precompile to file")
    path = user.download(tmp_path)

    assert run_scale(pocl, path) == [n * 77 + 0x5A5A for n in range(64)]
    files = {"saxpy.cl": SCALE, "saxpy.spirv.spvasm": edited}
    assert rebuilt(user, cli, tmp_path / "again", files) == path.read_bytes()


def test_a_failed_build_says_why_in_the_dialog(user):
    user.paste("kernel void k() { missing; }")
    user.page.keyboard.press("Control+Enter")
    user.press("Build and download")
    assert "saxpy.cl:1:19" in user.dialog.get_by_role("alert").inner_text()


def test_a_dropped_bundle_is_inspected_and_a_damaged_one_is_named(user, tmp_path):
    (tmp_path / "k.cl").write_text(SCALE)
    path = clkiln.build(tmp_path / "k.cl", tmp_path / "k.clbin", targets="spirv", compress=True)
    data = path.read_bytes()
    user.drop({"<b>k.clbin": data})
    table = user.dialog.get_by_role("table").inner_text()
    assert "spirv" in table and "compressed to" in table
    assert "kernel scale(global int* values)" in user.dialog.inner_text()
    assert user.dialog.get_by_role("heading", level=2).inner_text() == "<b>k.clbin"

    user.page.keyboard.press("Escape")
    user.drop({"cut.clbin": data[:-9]})
    assert "cut.clbin" in user.dialog.locator(".messages li").inner_text()
    assert user.tabs() == ["saxpy.cl"]
