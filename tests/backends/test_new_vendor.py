"""A vendor is one folder and one line, and the import contracts keep it so."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import clkiln
from benchmarks.studio import running_studio
from clkiln.bundle.reader import Bundle

PYPROJECT = Path(__file__).parents[2] / "pyproject.toml"
SOURCE = """
#ifdef __ACME__
kernel void scale(global int *out, global const int *in, int by) { *out = *in * by; }
#endif
"""


@pytest.fixture(autouse=True)
def package(tmp_path, monkeypatch):
    """A copy of clkiln that has the vendor, and that child processes import."""
    copy = tmp_path / "src" / "clkiln"
    shutil.copytree(Path(clkiln.__file__).parent, copy)
    shutil.copytree(Path(__file__).with_name("acme"), copy / "backends" / "acme")
    registry, start = copy / "backends" / "registry.py", "_BACKENDS = (\n"
    line = '    Registration("acme", "acme.backend:AcmeBackend"),\n'
    registry.write_text(registry.read_text().replace(start, start + line))
    monkeypatch.setenv("PYTHONPATH", str(copy.parent))
    (tmp_path / "k.cl").write_text(SOURCE)
    return copy


def test_targets_lists_it_and_finds_its_product(cli):
    assert "Acme A1" in cli("targets").stdout
    (found,) = json.loads(cli("targets", "Acme Rocket 100", "--json").stdout)["targets"]
    assert (found["name"], found["backend"]) == ("a1", "acme")


def test_build_makes_its_image_and_analyze_reads_it(cli, tmp_path):
    cli("build", "k.cl", "-t", "acme")
    with Bundle.open(tmp_path / "k.clbin") as bundle:
        (stored,) = bundle.programs[0].images
        assert bundle.read(stored) == b"scale:\n  load out\n  load in\n  load by"
    for file in ("k.cl", "k.clbin"):
        (row,) = json.loads(cli("analyze", file, "-t", "acme", "--json").stdout)["kernels"]
        assert (row["target"], row["registers"], row["instructions"]) == ("a1", 3, 3)
        assert row["occupancy"] == 0.5
    assert "load by" in cli("analyze", "k.clbin", "--listing").stdout


def test_its_binary_input_is_read_as_it_is_and_never_overwritten(cli, tmp_path):
    (tmp_path / "own.packed").write_bytes("idle:".encode("utf-16-be"))
    cli("build", "own.packed")
    assert cli("extract", "own.clbin", "-t", "a1", "-o", "-").stdout == "idle:"
    refused = cli("build", "k.cl", "-t", "a1", "-o", "own.packed", status=1)
    assert "would be overwritten" in refused.stderr


def test_studio_offers_it():
    httpx = pytest.importorskip("httpx")
    with running_studio() as (address, _):
        targets = httpx.get(f"{address}api/start", trust_env=False).json()["targets"]
    (offered,) = [target for target in targets if target["family"] == "Acme"]
    assert (offered["name"], offered["current"]) == ("a1", True)
    assert offered["stages"] == [{"name": "acme", "label": "Acme ISA"}]


@pytest.mark.parametrize(
    ("importer", "imported", "contract"),
    [
        ("api.py", "backends.acme", "Only back ends import a vendor's folder"),
        ("studio/targets.py", "backends.acme.backend", "Only back ends import a vendor's folder"),
        ("backends/acme/backend.py", "backends.registry", "No back end imports the registry"),
        ("compiler/job.py", "compiler.backend", "No modules import each other in a circle"),
    ],
)
def test_a_wrong_import_breaks_a_contract(package, importer, imported, contract):
    """Even one that only a type checker follows."""
    pytest.importorskip("importlinter")
    with (package / importer).open("a") as file:
        file.write(f"\nif TYPE_CHECKING:\n    import clkiln.{imported}\n")
    command = [Path(sys.executable).with_name("lint-imports"), PYPROJECT, "--no-cache"]
    result = subprocess.run(command, cwd=package.parent, capture_output=True, text=True)
    assert result.returncode == 1
    assert f"{contract} BROKEN" in result.stdout
    assert " 1 broken." in result.stdout
