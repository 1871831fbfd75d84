"""The builtins in backends/builtins/ need nothing of NVIDIA, whose library they are part of."""

import subprocess
from pathlib import Path

import pytest

import clkiln.backends
from clkiln.backends.registry import CATALOGUE
from clkiln.compiler.clang import language_command
from clkiln.compiler.options import Options


@pytest.mark.parametrize("target", ["gfx1100", "spirv"])
def test_they_compile_for_another_vendor(target):
    command = language_command(CATALOGUE.target(target).profile, Options(standard="CL3.0"))
    command.remove("-fdeclare-opencl-builtins")  # the full header checks the definitions
    chapters = list(Path(clkiln.backends.__file__).with_name("builtins").glob("*.cl"))
    assert chapters
    subprocess.run([*command, "-fsyntax-only", *chapters], check=True)
