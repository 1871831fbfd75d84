"""Neither the folder, the number of jobs nor how a file was saved changes a bundle."""

import codecs
import shutil
from pathlib import Path

import pytest

import clkiln
from tests.compiler.kernels import ONE_OF_EACH, images

SOURCE = (
    b'// cafe\n#include "h.h"\n#define TWO \\\n 2\nkernel void k(global int *o) { *o = TWO + H; }\n'
)
HEADER = b"// naive\n#define H __LINE__\n"
SAVED = {
    "bom": lambda text: codecs.BOM_UTF8 + text,
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "cr": lambda text: text.replace(b"\n", b"\r"),
    "mixed line ends": lambda text: text.replace(b"\n", b"\r\n", 1),
    "latin-1": lambda text: text.replace(b"cafe", b"caf\xe9").replace(b"naive", b"na\xefve"),
    "no final newline": lambda text: text.rstrip(),
    "trailing NUL": lambda text: text + b"\0\0",
    "trailing Ctrl-Z": lambda text: text + b"\x1a",
}


@pytest.mark.parametrize("way", SAVED)
def test_how_a_file_was_saved(files, way):
    odd = 'dé jà "vu"'
    files({"k.cl": SOURCE, "h.h": HEADER})
    files({f"{odd}/k.cl": SAVED[way](SOURCE), f"{odd}/h.h": SAVED[way](HEADER)})
    clean = clkiln.build("k.cl", "clean", targets="gfx1100,spirv")
    saved = clkiln.build(f"{odd}/k.cl", "saved", targets="gfx1100,spirv", options="-Werror")
    assert saved.read_bytes() == clean.read_bytes()


@pytest.mark.parametrize("options", [[], ["-g"]])
def test_two_folders(files, cli, options):
    shows_itself = b"kernel void f(global char *o) { *o = __FILE__[*o] + __TIME__[*o]; }"
    files({"one/k.cl": SOURCE + shows_itself, "one/h.h": HEADER})
    shutil.copytree("one", "another one")
    targets = ONE_OF_EACH + ",cpu" * (not options)
    for folder, jobs in (("one", 1), ("another one", 3)):
        source = Path(folder, "k.cl").absolute()
        cli("build", source, "-t", targets, "--no-cache", "-j", jobs, *options, cwd=folder)
    ours, theirs = images("one/k.clbin"), images("another one/k.clbin")
    assert [name for name in ours if ours[name] != theirs[name]] == []
    assert Path("one/k.clbin").read_bytes() == Path("another one/k.clbin").read_bytes()
