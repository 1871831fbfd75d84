import subprocess
import sys

from clkiln.bundle.writer import BundleWriter
from tests.bundle import samples
from tests.bundle.samples import KERNELS, SOURCE, write
from tests.fake_driver import script as fake
from tests.runtime.harness import Loader, fake_environment
from tests.runtime.vectors import RADEON, gfx

TWO_PLATFORMS = [fake.platform(), RADEON, fake.platform("1.2"), fake.device("new")]


def prepare(folder, parts, *arguments):
    command = [
        sys.executable,
        "-c",
        "from clkiln.cli.main import main; main()",
        "prepare",
        *arguments,
    ]
    return subprocess.run(
        command, env=fake_environment(folder, parts), capture_output=True, text=True
    )


def test_after_it_a_c_application_compiles_nothing(tmp_path):
    with BundleWriter(path := tmp_path / "a", key=samples.KEY) as writer:
        writer.add_image(writer.add_program("blur", KERNELS, "big"), SOURCE, b"blur")
        writer.add_image(writer.add_program("sum", KERNELS), gfx("gfx1100"), b"sum")
    (tmp_path / "key").write_bytes(samples.KEY)
    result = prepare(tmp_path, TWO_PLATFORMS, path, "--key", tmp_path / "key", "--options=-w")
    assert result.returncode == 0
    assert sorted(result.stdout.splitlines()) == [
        "gfx1100: program 'blur' (variant 'big'): source, compiled and cached",
        "gfx1100: program 'sum': gfx1100, needs no compiling",
        "new: program 'blur' (variant 'big'): source, compiled and cached",
        "new: program 'sum': no image loads",
    ]
    settings = {"program": "blur", "options": "-w", "key": samples.KEY.hex(), "no_compile": 1}
    assert Loader("c", tmp_path).load(path, RADEON, **settings).results == [
        "compiled(blur|-w|gfx1100)"
    ]


def test_it_fails_when_it_cannot_do_its_job(tmp_path):
    def failure(parts, *arguments):
        result = prepare(tmp_path, parts, *arguments)
        assert result.returncode == 1 and "Traceback" not in result.stderr
        return " ".join(result.stderr.split())

    source, code = write(tmp_path / "a", SOURCE), write(tmp_path / "b", gfx("gfx90a"))
    assert "is 'gfx1100', not 'gfx90a'" in failure([RADEON], code)
    assert "but is not cached" in failure([RADEON], source, "--cache-dir", code)
    assert "no OpenCL device is installed" in failure([], source)
    assert "has no program 'x'" in failure([RADEON], source, "-p", "x")
