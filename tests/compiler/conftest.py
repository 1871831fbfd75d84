import numpy as np
import pytest

import clkiln
from conformance.launch import Buffer, Launch, run_once


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Writes files into the test's folder, which is the current one and has its own job cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLKILN_JOB_CACHE", str(tmp_path / "jobs"))

    def write(contents):
        for name, content in contents.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)

    return write


@pytest.fixture
def first_value(pocl):
    """What the kernel `k` of a bundle writes first."""

    def run(path, **choice):
        program = clkiln.load(pocl.context, path, cache=False, **choice)
        launch = Launch("k", (1,), (1,), [Buffer(np.zeros(1, np.int32), output=True)])
        return run_once(pocl, program, launch)[0][0]

    return run
