import pytest

from clkiln.backends.nvidia import targets
from clkiln.backends.nvidia.backend import PtxBackend
from clkiln.compiler.job import Job
from clkiln.compiler.options import Options
from clkiln.compiler.work import Work
from clkiln.toolchain.process import Supervisor


@pytest.fixture
def work(tmp_path):
    """A running job for the oldest target, for tests of single steps."""
    job = Job(PtxBackend(), targets.ptx_target(50), Options(), {}, "test.cl")
    return Work(job, tmp_path, Supervisor())
