"""The declarations of LLVM's C API name real functions, and only those that are called."""

import re
from pathlib import Path

from elftools.elf.elffile import ELFFile

import clkiln
from clkiln.compiler.ir import llvm
from clkiln.compiler.ir.signatures import Prototype
from clkiln.toolchain.components import COMPONENTS

DECLARED = {name for name, value in vars(llvm).items() if isinstance(value, Prototype)}


def test_the_newest_llvm_has_each_function():
    with next(COMPONENTS["llvm22"].install().glob("lib/libLLVM.so.*")).open("rb") as file:
        names = ELFFile(file).get_section_by_name(".dynstr").data().split(b"\0")
    assert len(DECLARED) > 150
    assert {f"LLVM{name}".encode() for name in DECLARED} <= set(names)


def test_each_function_is_called():
    source = "".join(path.read_text() for path in Path(clkiln.__file__).parent.rglob("*.py"))
    words = re.findall(r"\b[A-Z]\w+", source)
    assert [name for name in DECLARED if words.count(name) < 2] == []
