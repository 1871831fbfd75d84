"""Every overload that clang declares for this target is in the library, and assembles."""

import functools
import re
import subprocess

from clkiln.backends.nvidia import ptxas, targets
from clkiln.backends.nvidia.library import library
from clkiln.compiler import clang, frontend
from clkiln.compiler.options import Options
from tests.backends.nvidia.whole_library import link_and_generate

STANDARDS = ("CL1.2", "CL2.0", "CL3.0")
# Attributes, and the few parameter names that the header has.
DECORATION = re.compile(r"__attribute__\(\(\w+\)\)|\b(local_id\w*|[xyz]|ptr|predicate)\b")


@functools.cache
def overloads(standard):
    """The name and the parameter types of each declaration in clang's full header."""
    command = clang.language_command(targets.PROFILE, Options(standard=standard))
    command.remove("-fdeclare-opencl-builtins")
    header = subprocess.check_output([*command, "-E", "-P", "-"], input="", text=True)
    declarations = "".join(f"{text};" for text in header.split(";") if "overloadable" in text)
    found = re.findall(r"(\w+) *\(([^()]*)\) *;", DECORATION.sub("", declarations))
    return [(name, [] if types in ("", "void") else types.split(",")) for name, types in found]


def callers(standard, *, images):
    """One function for each overload. Its call resolves as a user's would, without the header."""
    for number, (name, types) in enumerate(overloads(standard)):
        if images == ("image" in name):
            names = [f"a{position}" for position in range(len(types))]
            parameters = ", ".join(map(" ".join, zip(types, names, strict=True)))
            function = f"void f{standard[2]}_{number}({parameters})"
            yield function, f"{name}({', '.join(names)})"


def test_every_overload_links_and_assembles(work):
    modules = []
    for standard in STANDARDS:
        calls = [f"{head} {{ {call}; }}" for head, call in callers(standard, images=False)]
        assert len(calls) > 9000
        options = Options(standard=standard, warnings=("-w",))
        modules.append(frontend.compile_source(work, "\n".join(calls).encode(), options))
    undefined, text = work.with_llvm(link_and_generate, modules, library(work))
    assert undefined == []
    assert text.count(b"\n.visible .func") + text.count(b"\n.func") > 10000
    ptxas.check(work, text)
