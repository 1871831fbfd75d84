"""What makes a hit and what a miss. One recording holds all the cases, so that they are quick."""

import subprocess
from contextlib import nullcontext
from dataclasses import replace

import pytest

from clkiln.backends.registry import CATALOGUE
from clkiln.compiler.errors import BuildError
from clkiln.compiler.options import Options
from clkiln.compiler.recorded.lookups import Search
from clkiln.compiler.recorded.survey import CompilerView, Survey
from clkiln.compiler.request.settings import Settings
from clkiln.compiler.run.answers import likely_targets
from conformance.hits.model import HOME
from conformance.hits.trial import PLAYER, Trial
from tests.interposer.hit_cases import (
    CASES,
    GUARDED,
    TWO_FOLDERS,
    application,
    behind_an_absolute_name,
    unit,
)

pytestmark = pytest.mark.xdist_group("hits")


@pytest.fixture(scope="module")
def played(tmp_path_factory, app):
    """What each case printed in each run, and what the log has."""
    folder = tmp_path_factory.mktemp("hits")
    subprocess.run(["cc", PLAYER, "-o", folder / "player", "-lOpenCL"], check=True)
    trial = Trial(folder, "Portable", "spirv", folder / "player")
    apps = {name: case[0] for name, case in CASES.items()}
    runs = {"recorded": trial.record(apps)}
    trial.build()
    # The copies have other line ends, and all that can move are elsewhere.
    copies = {
        name if one.is_bound_to_home else f"{name}.moved": replace(one, line_end="\r\n")
        for name, one in apps.items()
    }
    (served,) = trial.serve(trial.install("unchanged", copies), strict=True)
    runs["unchanged"] = {label.removesuffix(".moved"): result for label, result in served.items()}
    script = trial.install("edited", {name: case[2](case[0]) for name, case in CASES.items()})
    (runs["edited"],) = trial.serve(script, strict=True)
    lines = (folder / "edited.script.log").read_text().splitlines()
    runs["said"] = dict(
        zip(CASES, (line for line in lines if line.startswith("miss")), strict=True)
    )
    return runs, trial


@pytest.mark.parametrize("name", CASES)
def test_it_hits_until_a_compiler_would_see_something_else(played, name):
    runs, (_, total, _, cause) = played[0], CASES[name]
    assert runs["recorded"][name].split()[0] == str(total + 1)
    assert runs["unchanged"][name] == runs["recorded"][name]
    assert runs["edited"][name] == "failed"
    assert cause in runs["said"][name]


def test_a_file_that_no_compiler_opens_is_not_copied(played):
    files = [path for path in (played[1].folder / "recording").rglob("*") if path.is_file()]
    assert any(path.name == "cfg.h" for path in files)
    assert not any(b"hunter2" in path.read_bytes() for path in files)


def test_a_link_that_misses_has_each_header_as_it_was(played):
    one, _, edit, _ = CASES["header_rewritten_between_compiles"]
    (served,) = played[1].serve(played[1].install("lenient", {"one": edit(one)}), strict=False)
    assert served["one"] == "13 0 0 4 0 0"


@pytest.mark.slow
@pytest.mark.parametrize("targets", [("-t", "gfx1100", "--embed-source"), ("-t", "device:0")])
def test_source_for_a_driver_has_the_recorded_copy_of_an_absolute_name(cli, tmp_path, targets):
    subprocess.run(["cc", PLAYER, "-o", tmp_path / "player", "-lOpenCL"], check=True)
    trial = Trial(tmp_path, "Portable", "spirv", tmp_path / "player")
    apps = {
        "plain": behind_an_absolute_name(f'#include "{HOME}/base/d.h"', base_d='#include "e.h"'),
        "linked": CASES["link_in_an_absolute_name"][0],
    }
    recorded = trial.record(apps)
    for header in (tmp_path / "homes").rglob("e.h"):
        header.write_text("+100")
    cli("build", "recording/clkiln.toml", *targets, "-o", "app.clbin")
    assert trial.serve(trial.install("again", apps), strict=False) == [recorded]
    said = (tmp_path / "again.script.log").read_text()
    assert said.count("miss\tembedded\t" if "--embed-source" in targets else "hit\t") == len(apps)
    if "device:0" in targets:  # which has to read the files itself for a __has_include
        trial.record({"probing": CASES["parent_of_a_link_behind_an_absolute_name"][0]})
        assert (
            "not its recorded copy"
            in cli("build", "recording/clkiln.toml", *targets, status=1).stderr
        )


@pytest.mark.slow
def test_a_device_with_other_macros_misses(played, cli):
    """The system's PoCL lacks sub-groups, and both have __x86_64__."""
    trial, one = played[1], CASES["device_s_macros"][0]
    project = trial.folder / "recording/clkiln.toml"
    tables = project.read_text().split("\n\n")
    (own := project.with_name("one.toml")).write_text(next(t for t in tables if "subgroups" in t))
    cli("build", own, "-t", "spir", "-o", "spir.clbin")
    command = trial.player, "Portable", trial.install("other", {"one": one})
    system = {"OCL_ICD_VENDORS": "/etc/OpenCL/vendors/pocl.icd"}
    ran = cli("exec", "spir.clbin", "--strict", "--", *command, env=system)
    assert ran.stdout == "one failed\n"
    assert "cl_khr_subgroups" in ran.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("target", "second"), [("spir", "6"), ("spirv", "2")])
def test_a_variable_counts_as_the_driver_has_read_it(played, tmp_path, monkeypatch, target, second):
    """The system's PoCL keeps the first value that it sees, and the embedded one does not."""
    if target == "spir":
        monkeypatch.setenv("OCL_ICD_VENDORS", "/etc/OpenCL/vendors/pocl.icd")
    trial = replace(played[1], folder=tmp_path, target=target)
    one = application(unit("#ifdef MORE\n+5\n#else\n+1\n#endif"))
    apps = {"with": replace(one, variable="-DMORE"), "without": one}
    trial.record(apps)
    trial.build()
    script = trial.install("in one process", apps)
    script.write_bytes(script.read_bytes().replace(b"set\0", b"change\0"))
    alone = subprocess.check_output([trial.player, "Portable", script], text=True)
    assert alone == f"with 6 0 0\nwithout {second} 0 0\n"
    assert trial.serve(script, strict=True) == [{"with": "6 0 0", "without": f"{second} 0 0"}]


@pytest.mark.parametrize("text", [GUARDED, "#pragma once\n"])
@pytest.mark.parametrize("other", ["+20", None])
def test_a_skipped_include_must_be_the_file_that_the_search_finds(tmp_path, text, other):
    """Clang searches `x`, whose header it has read already, and the search `y`."""
    source = '#include "x/e.h"\n#include <e.h>\n'
    files = {"k.cl": source, "x/e.h": text, "y/e.h": other}
    application(unit(""), files={n: t for n, t in files.items() if t}).install(tmp_path)
    reader, search = Settings(folder=tmp_path).reader, Search(tmp_path, ".", ["y"])
    view = CompilerView(likely_targets(CATALOGUE)[0].profile, Options(include_folders=("x",)), {})
    with pytest.raises(BuildError, match=r"which e\.h a compiler takes"):
        Survey(reader, "k.cl", source.encode(), search).read([view], list)


def test_a_forced_include_may_be_skipped(tmp_path):
    files = {"k.cl": "\n", "a.h": '#include "e.h"\n#include "e.h"\n', "e.h": GUARDED}
    application(unit(""), files=files).install(tmp_path)
    survey = Survey(Settings(folder=tmp_path).reader, "k.cl", b"\n", Search(tmp_path, ".", []))
    options = Options(forced_includes=("a.h", "e.h"))
    survey.read([CompilerView(likely_targets(CATALOGUE)[0].profile, options, {})], list)
    names = [[step.name for step in lookup] for lookup in survey.found]
    assert names == [["a.h"], ["a.h", "e.h"], ["e.h"]]


@pytest.mark.parametrize("are_copies", [False, True])
def test_a_link_that_drivers_read_differently_is_refused(tmp_path, are_copies):
    """PoCL 3 takes x/b.h, and PoCL 7 y/b.h. Copies lack what was not read, and so cannot tell."""
    source = '#if __has_include("x/a.h")\n#include "y/a.h"\n#endif\n'
    files, links = TWO_FOLDERS | {"run/k.cl": source}, {"run/y/a.h": "run/x/a.h"}
    application(unit(""), files=files, links=links).install(tmp_path)
    reader, search = Settings(folder=tmp_path / "run").reader, Search(tmp_path / "run", ".", [])
    survey = Survey(reader, "k.cl", source.encode(), search, reads_copies=are_copies)
    with nullcontext() if are_copies else pytest.raises(BuildError, match="compilers differ"):
        survey.read([CompilerView(likely_targets(CATALOGUE)[0].profile, Options(), {})], list)
        assert b"+20" in survey.texts.values()
