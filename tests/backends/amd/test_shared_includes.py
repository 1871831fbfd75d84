"""Includes are read once for all processors, unless the source could tell them apart."""

import subprocess

import pytest

import clkiln
from clkiln.backends.amd.targets import TARGETS, UNLOADABLE
from clkiln.compiler import clang
from clkiln.compiler.options import Options
from tests.compiler.kernels import images


def test_the_pattern_covers_every_macro_that_differs():
    families = {}
    for target in (*TARGETS, *UNLOADABLE):
        command = clang.language_command(target.profile, Options(standard="CL2.0"))
        macros = subprocess.check_output([*command, "-E", "-dM", "-"], input="", text=True)
        families.setdefault(target.profile.family, []).append(set(macros.splitlines()))
    for family, members in families.items():
        differing = set.union(*members) - set.intersection(*members)
        names = {line.split()[1] for line in differing}
        assert names and all(name.startswith(family.flag_macros) for name in names), names


@pytest.mark.parametrize(
    ("condition", "option"),
    [
        ("defined(__gfx1100__)", "-w"),
        ("__G\\\nFX11__", "-w"),
        ("JOIN(__G, FX11__)", "-DJOIN(a,b)=a##b"),
        ("JOIN(_, _GFX11__)", "-DJOIN(a,b)=a##b"),
        ("JOIN(__ha, s_builtin)(__builtin_amdgcn_permlane64)", "-DJOIN(a,b)=a##b"),
        ("NEWER", "-DNEWER=__GFX11__"),
        ("__has_builtin(__builtin_amdgcn_permlane64)", "-w"),
    ],
)
def test_each_processor_takes_its_own_branch(tmp_path, condition, option):
    for name in ("newer", "older"):
        (tmp_path / f"{name}.h").write_text(f'kernel void k() {{ printf("{name} GPU"); }}\n')
    source = f'#if {condition}\n#include "newer.h"\n#else\n#include "older.h"\n#endif\n'
    (tmp_path / "k.cl").write_text(source)
    built = clkiln.build(
        tmp_path / "k.cl", tmp_path / "a", targets="gfx1030,gfx1100", options=[option]
    )
    found = {target: b"newer GPU" in data for (_, target), data in images(built).items()}
    assert found == {"gfx1030": False, "gfx1100": True}
