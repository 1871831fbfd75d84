"""Make, Ninja and CMake notice an edit, and only an edit, whatever the files are called."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from clkiln.compiler.depfile import write_depfile
from clkiln.sdk import CMAKE_DIR
from tests.compiler.kernels import PLAIN
from tests.sdk.test_examples import call, need

NAMES = [f"a{odd}b.h" for odd in "=%;*?[]\\:|&()'<>~!^`{ #$\tä"] + ["a\\ b", "~", "x(y)", "end\\"]
NINJA = "rule r\n  command = touch $out\n  depfile = k.d\nbuild k.clbin: r\n"


def set_age(name, seconds):
    os.utime(name, (time.time() - seconds,) * 2)


@pytest.mark.parametrize("tool", ["make", "ninja"])
def test_any_name_of_a_header(files, tool):
    need(tool)
    files(dict.fromkeys(NAMES, ""))
    files({"Makefile": "k.clbin:\n\ttouch $@\n-include k.d\n", "build.ninja": NINJA})
    for name in NAMES:
        set_age(name, 100)
    write_depfile(Path("k.d"), Path("k.clbin"), NAMES)
    call([tool], ".")
    assert "touch" not in call([tool, "-n"], ".")
    for name in NAMES:
        set_age(name, -100)
        assert "touch" in call([tool, "-n"], "."), name
        Path(name).unlink()
        assert "touch" in call([tool, "-n"], "."), name
        Path(name).touch()
        set_age(name, 100)


@pytest.mark.parametrize("folder", ["arch=x86", "50%", "a*b", "a;b", "a b"])
def test_make_finds_the_target_under_any_name(files, folder):
    need("make")
    files({f"{folder}/k.clbin": "", "a.h": "", "Makefile": "%.clbin:\n\t@true\n"})
    write_depfile(Path("k.d"), Path(folder, "k.clbin"), ["a.h"])
    for age, status in ((100, 0), (-100, 1)):
        set_age("a.h", age)
        question = ["make", "-q", "-f", "Makefile", "-f", "k.d"]  # its first goal is the bundle
        if "%" in folder:  # which Make never takes for a default
            question.append(f"{folder}/k.clbin")
        assert subprocess.call(question) == status


@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja"])
@pytest.mark.slow
def test_the_cmake_package(files, tmp_path, generator):
    need("cmake", "make", "ninja", "cc")
    headers = ["arch=x86/a.h", "50%;*.h", "a\\b #$.h"]
    project = """cmake_minimum_required(VERSION 3.20)
        project(app C)
        find_package(clkiln REQUIRED)
        add_library(app STATIC app.c)
        clkiln_add_kernels(app SOURCES k.cl TARGETS spirv)"""
    source = "".join(f'#include "{name}"\n' for name in headers) + PLAIN
    files({"CMakeLists.txt": project, "app.c": "int x;", "k.cl": source})
    files(dict.fromkeys(headers, ""))
    clkiln = Path(sys.executable).with_name("clkiln")
    settings = [f"-Dclkiln_DIR={CMAKE_DIR}", f"-DCLKILN_EXECUTABLE={clkiln}"]
    call(["cmake", "-B", "out%2F", "-G", generator, *settings], tmp_path)

    def rebuilds():
        return "Building OpenCL bundle" in call(["cmake", "--build", "out%2F"], tmp_path)

    assert [rebuilds(), rebuilds()] == [True, False]
    for name in headers:
        Path(name).write_text("// edited\n")
        assert [rebuilds(), rebuilds()] == [True, False], name
