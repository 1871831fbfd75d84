"""Run either loader in a child process, against the fake driver or an installed one."""

import atexit
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from clkiln.sdk import INCLUDE_DIR
from tests.fake_driver import script

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
LANGUAGES = ["python", "c"]
OPTIONAL_PARTS = ["-DCLKILN_ZSTD", "-DCLKILN_SODIUM", "-lzstd", "-lsodium"]
SANITIZERS = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
PYTHON_LOADER = [sys.executable, "-m", "tests.runtime.python_loader"]


@cache
def _scratch():
    folder = Path(tempfile.mkdtemp(prefix="clkiln-tests-"))
    atexit.register(shutil.rmtree, folder)
    return folder


@cache
def _lacks(compiler, header):
    if not shutil.which(compiler):
        return True
    probe = [compiler, "-E", "-include", header, "-x", "c", os.devnull]
    return subprocess.run(probe, capture_output=True).returncode != 0


def require(compiler, *headers):
    for header in ("stdio.h", *headers):
        if _lacks(compiler, header):
            pytest.skip(f"needs {compiler} with {header}")


@cache
def compile_c(*arguments, compiler="gcc"):
    """Build a program that uses clkiln.h, once for the whole run."""
    require(compiler, "CL/cl.h", *(["sodium.h", "zstd.h"] if "-lsodium" in arguments else []))
    output = Path(tempfile.mkdtemp(dir=_scratch())) / "program"
    subprocess.run([compiler, "-I", INCLUDE_DIR, "-o", output, *arguments], check=True)
    return output


@cache
def fake_vendors():
    require("gcc", "CL/cl_icd.h")
    return script.build_icd(Path(tempfile.mkdtemp(dir=_scratch())))


def c_loader():
    return compile_c(HERE / "c_loader.c", "-lOpenCL", *SANITIZERS, *OPTIONAL_PARTS)


def system_pocl():
    icd = Path("/etc/OpenCL/vendors/pocl.icd")
    if not icd.exists():
        pytest.skip("needs pocl-opencl-icd")
    return {"OCL_ICD_VENDORS": str(icd), "POCL_CACHE_DIR": str(_scratch() / "pocl")}


def clean_environment(folder):
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("CLKILN_", "OCL_", "POCL_"))}
    return kept | {"CLKILN_HOME": str(folder / "home")}


def fake_environment(folder, parts):
    return clean_environment(folder) | {
        "OCL_ICD_VENDORS": str(fake_vendors()),
        "FAKE_OPENCL_SCRIPT": str(script.write_script(folder / "script", parts)),
        "LSAN_OPTIONS": f"suppressions={HERE / 'not_our_leaks.txt'}",
    }


@cache
def _python_server():
    pipe = subprocess.PIPE
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # no threads before a fork
    server = subprocess.Popen(PYTHON_LOADER, stdin=pipe, stdout=pipe, cwd=ROOT, env=environment)
    atexit.register(server.communicate)
    return server


@dataclass
class Outcome:
    error: str
    text: str
    choices: list
    key_requests: int
    live_objects: int
    builds: list  # (device, method, options) for each build that reached the fake driver

    def _column(self, index):
        assert not self.error, self.text
        return [choice[index] for choice in self.choices]

    targets = property(lambda self: self._column(0))
    compiled = property(lambda self: any(self._column(1)))
    cached = property(lambda self: all(self._column(2)))
    results = property(lambda self: self._column(3))  # binaries, or what the kernel `run` wrote


@dataclass
class Loader:
    language: str
    folder: Path
    c_program: Path | None = None

    @property
    def cache_files(self):
        return sorted((self.folder / "home/programs").glob("*"))

    def load(self, bundle, *parts, env=None, **settings):
        """`parts` are the fake driver's; with none, `env` names a real one."""
        log = self.folder / "log"
        log.write_text("")
        base = fake_environment(self.folder, parts) if parts else clean_environment(self.folder)
        base |= {"FAKE_OPENCL_LOG": str(log), "ASAN_OPTIONS": f"detect_leaks={int(bool(parts))}"}
        arguments = [str(bundle), *(f"{name}={value}" for name, value in settings.items())]
        answer = json.loads(self._run(base | (env or {}), arguments))
        builds = [tuple(line.split("\t")) for line in log.read_text().splitlines()]
        assert answer.get("live_objects") == 0, answer
        return Outcome(**answer, builds=builds)

    def _run(self, environment, arguments):
        if self.language == "c":
            command = [self.c_program or c_loader(), *arguments]
            return subprocess.check_output(command, env=environment)
        server = _python_server()
        server.stdin.write(json.dumps([environment, arguments]).encode() + b"\n")
        server.stdin.flush()
        return server.stdout.readline()
