"""No output replaces a key, an input, a source file or another output."""

import os
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import clkiln
from clkiln.cli import offline_compiler
from clkiln.cli.main import cli as commands
from tests.compiler.kernels import PLAIN

BUILD = "build k.cl -t spirv"
OBFUSCATE = f"{BUILD} --embed-source --obfuscate"
WRITERS = {
    f"{BUILD} -o": "the output bundle",
    f"{BUILD} -MF": "the dependency file",
    f"{OBFUSCATE} --map": "the obfuscation map",
    "extract e.clbin -t spirv --key app.key -o": "the output image",
    "merge e.clbin -o": "the output bundle",
    "embed e.clbin -o": "the output C file",
    "embed e.clbin --header": "the output header",
    "serve --db absent.db --log": "the log",
}


def call(line):
    """In this process, which spares each of the many cases the start of Python."""
    return CliRunner().invoke(commands, line.split(), catch_exceptions=False)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refusal(line):
    before = contents()
    with pytest.raises(clkiln.Error, match="would be overwritten") as raised:
        call(line)
    assert contents() == before
    return str(raised.value)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.cl").write_text('#include "a.def"\n#if 0\n#include "b.def"\n#endif\n' + PLAIN)
    for name in ("a.def", "b.def", "other.h", "tuned.ptx"):
        Path(name).write_text("// text\n")
    Path("kernel.txt").write_text(PLAIN)
    Path("raw").write_bytes(bytes(range(200, 232)))
    call("keygen app.key"), call("keygen --sign signer")
    Path("link").symlink_to("other.h")
    os.link("signer", "hard")
    call(f"{BUILD} --encrypt app.key -o e.clbin")


@pytest.mark.parametrize("writer", WRITERS)
def test_no_command_replaces_a_key_or_source_that_it_does_not_read(writer, tmp_path):
    keys = ["signer", "signer.pub", "hard", "raw", f"../{tmp_path.name}/app.key"]
    sources = ["other.h", "link", "kernel.txt", "tuned.ptx", str(tmp_path / "k.cl")]
    for role, names in (("key", keys), ("source file", sources)):
        for name in names:
            before, _, after = refusal(f"{writer} {name}").partition("overwritten by")
            assert role in before.partition(" is ")[2]
            assert WRITERS[writer] in after


@pytest.mark.parametrize(
    ("line", "role"),
    [
        (f"{BUILD} --encrypt app.key -o app.key", "the encryption key"),
        (f"{BUILD} --sign signer -MF hard", "the signing key"),
        (f"{BUILD} --emit spv -MF a.def", "an input of this build"),
        (f"{BUILD} --emit spv --embed-source -o b.def", "an input of this build"),
        (f"{BUILD} -o k.d -MD", "the output bundle"),
        (f"{BUILD} --emit spv -o k.spirv.spv", "the output bundle"),
        (f"{BUILD} --emit spv --emit-dir out -o out", "the output bundle"),
        (f"{BUILD} --emit spv -MF k.spirv.spv", "the dependency file"),
        (f"{OBFUSCATE} --map x -MF ./x", "the obfuscation map"),
        ("extract e.clbin -t spirv --key app.key -o e.clbin", "the input bundle"),
        ("embed e.clbin -o x.c --header x.c", "the output C file"),
        ("serve --db x --log x-wal", "the database"),
    ],
)
def test_the_error_names_the_role_that_the_file_has(line, role):
    assert f"is {role}" in refusal(line)


def test_two_variants_never_share_an_emitted_file():
    Path("clkiln.toml").write_text('sources = "k.cl"\nvariants = {V = ["4/2", "4-2"]}')
    assert "the spv output of k:V=4/2" in refusal("build -t spirv --emit spv")


def test_the_offline_compiler_keeps_source():
    Path("device").write_text('CL_DEVICE_ADDRESS_BITS=64\nCL_DEVICE_IL_VERSION="SPIR-V_1.2"\n')
    line = "--mode binary --target spirv --source k.cl --cl-device-info device --output other.h"
    result = CliRunner().invoke(offline_compiler.command, line.split())
    assert "other.h is a source file" in str(result.exception)


def test_a_saved_output_does_not_replace_an_argument(cli):
    np.save("out.npy", np.int32([1]))
    line = "run e.clbin k --key app.key --global 1 --arg @out.npy --save ."
    assert "is an input of this run" in cli(*line.split(), status=1).stderr
    assert np.load("out.npy").tolist() == [1]


@pytest.mark.parametrize(
    "line",
    [
        f"{OBFUSCATE} -o bundle.inc --map map.h -MF deps.mk --emit spv,ll,asm",
        "extract s.clbin -t source -o shipped.cl",
        "extract s.clbin -t spirv -o image.inc",
        "extract s.clbin -t spirv --emit asm -o k.spvasm",
        "embed s.clbin -o array.c --header array.h",
        "merge s.clbin -o s.clbin",
        "sdk --python-loader loader",
    ],
)
def test_a_command_replaces_its_own_earlier_output(line):
    call(f"{BUILD} --embed-source -DN=1 -o s.clbin")
    assert [call(line).exit_code for _ in range(2)] == [0, 0]
