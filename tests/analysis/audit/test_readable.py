"""What stays readable is listed, and what encryption hides is still there for the key's holder."""

import subprocess

import pytest

import clkiln
from clkiln.analysis.audit.report import audit
from clkiln.bundle.combine import merge
from clkiln.bundle.reader import Bundle
from tests.bundle import samples
from tests.runtime.harness import require
from tests.runtime.vectors import gfx

NAMED = "typedef int hiddentype; kernel void k(global hiddentype *hiddenout, int n) {*hiddenout=n;}"


def test_variant_names_and_driver_options_are_listed(cli, tmp_path):
    (tmp_path / "k.cl").write_text(NAMED)
    (tmp_path / "clkiln.toml").write_text('sources = "k.cl"\nvariants = {GAIN = [31337]}')
    cli("build", "-t", "spirv", "--strip", "-cl-fast-relaxed-math", "-o", "k.clbin")
    told = cli("audit", "k.clbin").stdout
    assert "variant names: GAIN=31337" in told
    assert "-cl-fast-relaxed-math" in told.partition("driver options: ")[2]
    assert told.endswith("readable, since loaders need them: variant names and driver options\n")
    cli("audit", "k.clbin", "--word", "GAIN", status=1)


@pytest.mark.parametrize("name", [".hidden", "hidden", ".rodata.hidden", "global"])
def test_a_section_name_is_a_leak(tmp_path, name):
    require("gcc")
    text = f'__attribute__((section("{name}"))) const int k = 1;'.encode()
    subprocess.run(["gcc", "-c", "-xc", "-", "-o", tmp_path / "k.o"], input=text, check=True)
    path = samples.write(tmp_path / "a", (gfx("gfx1100"), (tmp_path / "k.o").read_bytes()))
    with Bundle.open(path) as bundle:
        found = [f for f in audit(bundle).parts[1].findings if f.what == "section names"]
    assert [(finding.items, finding.leak) for finding in found] == [((name,), True)]


def test_encryption_covers_the_names_and_types_of_arguments(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.cl").write_text(NAMED)
    cli("keygen", "app.key"), cli("keygen", "--sign", "sign.key")
    keys = {"encrypt": "app.key", "sign": "sign.key"}
    paths = [
        clkiln.build("k.cl", "a", targets="gfx1100"),
        clkiln.build("k.cl", "b", targets="spirv", **keys),
        clkiln.build("k.cl", "c", targets="gfx90a", **keys),
    ]
    assert b"hidden" not in paths[1].read_bytes()
    cli("audit", "b", "--level", "encrypted")
    with Bundle.open("a") as a, Bundle.open("b") as b, Bundle.open("c") as c:
        merge([a, b, c], "all.clbin")
    line = "run all.clbin k --key app.key --global 1 --arg int[1] --arg 5"
    assert cli(*line.split()).stdout == "hiddenout: 5\n"
