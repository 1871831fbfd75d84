"""What users stored with format 1 must keep working. Never change the files in format1/."""

import json
import shutil
from pathlib import Path

import pytest

import clkiln

STORED = Path(__file__).with_name("format1")


@pytest.mark.parametrize("rebuilt", [False, True])
def test_a_project_its_keys_and_its_bundle(tmp_path, first_value, rebuilt):
    folder = shutil.copytree(STORED, tmp_path / "project")
    bundle = folder / "stored.clbin"
    if rebuilt:
        bundle = clkiln.build(folder / "clkiln.toml")
        assert bundle == folder / "app.clbin"
    keys = {"key": folder / "app.key", "public_key": folder / "sign.key.pub"}
    assert first_value(bundle, program="plain", **keys) == 123
    assert first_value(bundle, program="tuned", variant="N=2", **keys) == 25


def test_a_project_that_obfuscates(tmp_path, first_value):
    folder = shutil.copytree(STORED, tmp_path / "project")
    assert first_value(clkiln.build(folder / "obfuscated.toml")) == 14
    (program,) = json.loads((folder / "names.json").read_text())["programs"].values()
    assert "part" in program["kept"]
