import os
import subprocess
import sys
from pathlib import Path

import pytest

import clkiln
from conformance.cases import CASES, EXPECTED

ROOT = Path(__file__).parents[3]
CHECK = """
import sys
from pathlib import Path
import clkiln
from conformance.cases import check_case
from conformance.devices import open_queue
queue = open_queue("Portable")
for name in sys.argv[2:]:
    check_case(queue, clkiln.load(queue.context, sys.argv[1], program=name, cache=False), name)
print(queue.device.platform.version, queue.device.version)
"""


@pytest.fixture
def cases(tmp_path):
    """Builds some of the cases, or all, into one bundle."""

    def build(targets, *options, names=EXPECTED):
        files = [CASES / f"{name}.cl" for name in names]
        options = [f"-I{CASES}", *options]
        return clkiln.build(files, tmp_path / "cases.clbin", targets=targets, options=options)

    return build


@pytest.fixture
def check_apart(tmp_path):
    """Checks cases in a process of their own, which may see another PoCL than the tests do."""

    def check(bundle, names, env=None, launcher=(), status=0):
        command = [*launcher, sys.executable, "-c", CHECK, bundle, *names]
        env = os.environ | {"POCL_CACHE_DIR": str(tmp_path / "pocl")} | (env or {})
        result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
        assert result.returncode == status, result.stderr
        return result.stdout + result.stderr

    return check
