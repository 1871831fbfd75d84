"""The registry tells the truth about the back ends that it has not imported."""

import re
import subprocess
import sys

from clkiln.backends.registry import CATALOGUE


def test_a_back_end_claims_no_name_of_another():
    for name, backend in CATALOGUE.backends.items():
        assert backend.name == name
        for word in {word for one in backend.targets() for word in (one.name, *one.groups)}:
            owners = {e.name for e in CATALOGUE.entries.values() if re.fullmatch(e.own_names, word)}
            assert owners <= {name}, word


def test_a_build_imports_only_its_own_vendor(tmp_path):
    (tmp_path / "k.cl").write_text("kernel void k() {}")
    script = "import clkiln, sys; clkiln.build('k.cl', targets='sm_90'); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert set(re.findall(r"clkiln\.backends\.(\w+)\.backend", imported)) == {"nvidia"}
