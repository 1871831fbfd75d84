"""Our reading and writing of the metadata note, against LLVM's assembler and pyelftools."""

import subprocess

import msgpack
import pytest

from clkiln.backends.amd import note
from clkiln.compiler.clang import llvm_tool
from clkiln.compiler.formats.elf import open_elf

METADATA = {"amdhsa.kernels": [], "amdhsa.version": [1, 2]}


def note_text(owner, kind, contents):
    sizes = f".long {len(owner) + 1}, {len(contents)}, {kind}"
    return f'{sizes}\n.asciz "{owner}"\n.p2align 2\n.byte {str(list(contents))[1:-1]}\n.p2align 2\n'


@pytest.fixture(scope="module")
def relocatable():
    """Other notes lie around the right one, and a constant looks like it."""
    text = ".rodata\n" + note_text("AMDGPU", 32, msgpack.packb({"constant": 1}))
    text += '.section .note, "a", @note\n' + note_text("AMD", 32, b"first")
    text += note_text("AMDGPU", 32, msgpack.packb(METADATA)) + note_text("AMDGPU", 1, b"last!!")
    command = [llvm_tool(22, "clang"), "-cc1as", "-triple", "x86_64", "-filetype", "obj", "-o", "-"]
    return subprocess.check_output(command, input=text.encode())


def test_only_the_metadata_note_is_read(relocatable):
    assert note.metadata(relocatable) == METADATA


@pytest.mark.parametrize("length", [0, 1, 2, 3, 500])
def test_replacing_it_keeps_the_other_notes(relocatable, length):
    replacement = {"name": "x" * length}
    section = open_elf(note.with_metadata(relocatable, replacement)).get_section_by_name(".note")
    contents = [one["n_descdata"] for one in section.iter_notes()]
    assert contents == [b"first", msgpack.packb(replacement), b"last!!"]
