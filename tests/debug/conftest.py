import re
import shutil
import subprocess
from pathlib import Path

import pytest

import clkiln.sdk

EXAMPLES = Path(__file__).parents[2] / "examples" / "debugging"


class Transcript(str):
    """What gdb printed."""

    @property
    def values(self):
        return re.findall(r"(?m)^\$\d+ = (.*)", self)

    @property
    def stops(self):
        """The function, the place and the work-item of each breakpoint that fired."""
        pattern = r"Breakpoint [\d.]+, (\w+) \(.*\) at (.*)\n.*\n\[work-item ([\d,]+):"
        return re.findall(pattern, self)


@pytest.fixture
def examples(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def debug(cli):
    """Runs `clkiln debug` with gdb commands that are separated by semicolons."""

    def run(commands, *arguments, **settings):
        words = [word for command in commands.split(";") for word in ("--ex", command.strip())]
        merged = {"capture_output": False, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        result = cli("debug", "--batch", *words, *arguments, **merged, **settings)
        assert "Traceback" not in result.stdout and "Python Exception" not in result.stdout
        return Transcript(result.stdout)

    return run


@pytest.fixture(scope="session")
def app(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    program = tmp_path_factory.mktemp("app") / "app"
    source, header = Path(__file__).with_name("app.c"), Path(clkiln.sdk.__file__).parent
    subprocess.run(["cc", "-g", f"-I{header}", source, "-lOpenCL", "-o", program], check=True)
    return program
