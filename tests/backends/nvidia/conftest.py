import io
from dataclasses import dataclass

import pytest
from elftools.elf.elffile import ELFFile

import clkiln
from clkiln.backends.nvidia import targets
from clkiln.bundle.reader import Bundle
from clkiln.compiler.job import Job
from clkiln.compiler.options import Options
from clkiln.compiler.work import Work
from clkiln.toolchain.process import Supervisor


@pytest.fixture
def work(tmp_path):
    """A running job for the oldest target, for tests of single steps."""
    job = Job(targets.ptx_target(50), Options(), {}, "test.cl")
    return Work(job, tmp_path, Supervisor())


@dataclass
class Built:
    ptx: str
    cubin: bytes

    @property
    def code(self):
        return ELFFile(io.BytesIO(self.cubin)).get_section_by_name(".text.k").data()


@pytest.fixture
def build(tmp_path):
    """Builds one text for one GPU, with a text of PTX linked in if one is given."""

    def run(text, target="sm_90", options="", link="", name="k.cl"):
        (tmp_path / name).write_text(text)
        (tmp_path / "f.ptx").write_text(link)
        links = [tmp_path / "f.ptx"] if link else []
        output = tmp_path / "k.clbin"
        clkiln.build(
            [tmp_path / name], output=output, targets=[target], options=options.split(), link=links
        )
        with Bundle.open(output) as bundle:
            images = {stored.image.kind: bundle.read(stored) for stored in bundle.program().images}
        return Built(bytes(images["ptx"]).decode(), bytes(images["cubin"]))

    return run
