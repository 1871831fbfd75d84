"""Which launches go to a version, on the embedded PoCL."""

import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import clkiln
from benchmarks.applications import timer
from clkiln.bundle import combine
from clkiln.bundle.reader import Bundle
from clkiln.bundle.versions import ArgumentRule, versions_of
from clkiln.interposer import running
from clkiln.interposer.specialising import sightings, tuning, winners
from clkiln.sdk import INCLUDE_DIR
from tests.interposer.conftest import run_clkiln

pytestmark = pytest.mark.xdist_group("version_checks")

HERE = Path(__file__).parent
APP = sys.executable, str(HERE / "application.py")
PAINT = '\n[[program.{}.launches]]\nkernel = "paint"\ndistinct = [1, 2]\n'
SPECIALISED = {
    *("as recorded", "the number again", "an offset of zero", "another global size"),
    *("one of the two replaced", "sub-buffers apart", "host memory apart", "a buffer in its place"),
    *("a clone", "one of all kernels", "an image apart"),
}


def tables(project):
    (program,) = tomllib.loads(project.read_text())["program"].values()
    return program.get("launches", [])


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    run_clkiln(folder, "record", "-o", ".", "--launches", "--", *APP, "source", "simply")
    text = (project := folder / "clkiln.toml").read_text()
    (name,) = tomllib.loads(text)["program"]
    (folder / "both.toml").write_text(text + PAINT.format(name))
    clkiln.build(folder / "both.toml", folder / "app.clbin", targets="spirv")
    with Bundle.open(folder / "app.clbin") as bundle:
        general = combine.cut(bundle, lambda stored: not stored.image.versions)
    (folder / "general.clbin").write_bytes(general)
    return project


def launched(bundle, words, folder, cli):
    """The results, and whether the first version took each launch, as a library below sees it."""
    timer.build(folder)
    (log := folder / "launches").unlink(missing_ok=True)
    command = "exec", bundle, "--strict", "--", *timer.WITHOUT_LAYER, *APP, *words
    printed = cli(*command, env=timer.variables(folder)).stdout
    with Bundle.open(bundle) as opened:
        versions = versions_of(opened.program().every_image[-1].image)
    firsts = {one.kernel: one.name for one in reversed(versions)}.values()
    taken = [line.split()[0] in firsts for line in log.read_text().splitlines()]
    return dict(json.loads(printed)), taken


def test_a_recording_has_what_launches_had_in_common(recorded):
    buffers = {"distinct": ["a", "b", "c"], "aligned": ["a", "b", "c"], "recorded": True}
    exact = {"values": {"n": 8}, "group": [8], "zero-offset": True}
    few = {"items-per-thread": [1], "resident-groups": 1, "most-size": 32768}
    few |= {"kernel": "rows", **exact, **buffers, "choose-group": [32]}
    assert tables(recorded) == [
        few,
        {"kernel": "rows", **exact, **buffers},
        {key: value for key, value in few.items() if key != "values"},
        {"kernel": "rows", **buffers},
    ]


@pytest.mark.slow
def test_so_it_has_where_the_application_runs_the_binary_of_its_build(recorded, cli, tmp_path):
    said = cli("record", "-o", ".", "--launches", "--", *APP, "binary", "simply").stderr
    assert tables(tmp_path / "clkiln.toml") == tables(recorded) and "warning" not in said
    bundle = recorded.with_name("app.clbin")
    assert "2 of 2 launches" in cli("exec", bundle, "--", *APP, "binary", "simply").stderr


def test_a_version_runs_only_where_all_its_facts_hold(recorded, tmp_path, cli):
    words = "source", "every_way,in_threads,queries"
    general, _ = launched(recorded.with_name("general.clbin"), words, tmp_path, cli)
    ours, taken = launched(recorded.with_name("app.clbin"), words, tmp_path, cli)
    assert ours == general and ours["names"] == [["paint", "rows"], 2]
    assert {"a version by its name", "a group that does not divide"} <= set(ours)
    ways = list(ours)[: list(ours).index("threads")]
    assert {way for way, is_taken in zip(ways, taken, strict=False) if is_taken} == SPECIALISED
    assert sorted(taken[len(ways) :]) == [False] * 20 + [True] * 20


def test_versions_race_on_copies_where_their_facts_hold(recorded, tmp_path, capfd, cli):
    bundle, command = recorded.with_name("app.clbin"), (*APP, "source", "every_way,in_threads")
    settings = {"CLKILN_BUNDLE": str(bundle), "CLKILN_STRICT": "1", sightings.MODE: "2"}
    ending = running.run(command, settings, tmp_path, pytest.fail)
    assert capfd.readouterr().out == cli("exec", bundle, "--", *command).stdout
    races = [
        (which.kernel, *words) for which, words in map(sightings.kernel_of, ending.of_kind("race"))
    ]
    found = [(name, int(size), *(time != "0" for time in times)) for name, size, *times in races]
    assert found[:2] == [("rows", 32, True, True, True), ("rows", 32, True, False, True)]
    assert ("paint", 1, True, True) in found and len(found) < 16


def test_exec_counts_the_launches_of_an_application_with_a_loader(recorded, cli):
    bundle = recorded.with_name("app.clbin")
    said = cli("exec", bundle, "--", *APP, bundle, "simply", "5")  # which suits the second version
    assert "clkiln: 2 of 2 launches were specialised\n" in said.stderr


def test_the_loaders_show_only_the_general_kernels(recorded, pocl):
    program = clkiln.load(pocl.context, recorded.with_name("app.clbin"))
    assert sorted(program.kernel_names.split(";")) == ["paint", "rows"]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_versions_get_the_late_values_of_a_load_in_c(cli, tmp_path):
    (tmp_path / "k.cl").write_text("kernel void k(global int *out, int n) { *out = n * LATE; }")
    (tmp_path / "clkiln.toml").write_text(
        'sources = "k.cl"\nlate = "LATE:int=1"\n[[launches]]\nkernel = "k"\nvalues = { n = 6 }'
    )
    clkiln.build(tmp_path / "clkiln.toml", tmp_path / "k.clbin", targets="spirv", strip=True)
    compiling = ["cc", f"-I{INCLUDE_DIR}", HERE / "loading.c", "-lOpenCL", "-o", tmp_path / "app"]
    subprocess.run(compiling, check=True)
    said = cli("exec", "k.clbin", "--", "./app", "k.clbin")
    assert said.stdout == "k: -35 -42\n" and "1 of 2 launches were specialised" in said.stderr


@pytest.mark.slow
def test_a_later_run_keeps_only_what_still_holds_and_prune_drops_the_tables(
    recorded, cli, tmp_path
):
    shutil.copytree(recorded.parent, tmp_path / "r")
    cli("record", "-o", "r", "--launches", "--", *APP, "source", "simply", "12", "4")
    buffers = {"distinct": ["a", "b", "c"], "aligned": ["a", "b", "c"], "recorded": True}
    expected = {"kernel": "rows", "multiples": {"n": 4}, "zero-offset": True, **buffers}
    project = tmp_path / "r/clkiln.toml"
    assert tables(project) == [expected]
    other = (
        "import pyopencl as c; c.Program(c.create_some_context(False), 'kernel void o(){}').build()"
    )
    pruning, text = (
        ("record", "-o", "r", "--prune", "--", sys.executable, "-c", other),
        project.read_text(),
    )
    project.write_text(text.replace("n = 4", "n = 2"))
    said = cli("record", "-o", "r", "--launches", "--", *APP, "source", "simply").stderr
    assert (
        "rows stay as they were edited" in said and "may have been edited" in cli(*pruning).stderr
    )
    assert "n = 2" in project.read_text()
    project.write_text(text)
    cli(*pruning)
    assert tables(project) == [] and "rows" not in project.read_text()


@pytest.mark.slow
def test_versions_are_encrypted_and_signed_as_other_images(recorded, cli):
    cli("keygen", "k.key")
    cli("build", recorded, "-t", "spirv", "-o", "app.clbin", "--encrypt", "k.key", "--compress")
    words = "exec", "app.clbin", "--strict", "--", *APP, "source", "simply"
    assert "2 of 2 launches" in cli(*words, env={"CLKILN_KEY": "k.key"}).stderr
    assert "spirv-versions" in cli("audit", "app.clbin", "--level", "encrypted").stdout


@pytest.mark.slow
@pytest.mark.parametrize("uses_loader", [False, True])
def test_tune_keeps_winners_that_build_and_run(recorded, cli, tmp_path, monkeypatch, uses_loader):
    """In place of its time, a version that raced gains by its values, and more by a group."""
    measured = winners.ratios_in
    monkeypatch.setattr(
        winners,
        "ratios_in",
        lambda heats: {
            one: 0.5 * 0.95 ** (2 * bool(one.choose_group) + bool(one.values))
            for one in measured(heats)
        },
    )
    shutil.copytree(recorded.parent, tmp_path, dirs_exist_ok=True)
    cli("build", "-o", "app.clbin")
    origin = str(tmp_path / "app.clbin") if uses_loader else "source"
    command = *APP, origin, "simply", "8", "0", "64"
    before = cli("exec", "app.clbin", "--", *command).stdout
    tuning.tune(tmp_path / "clkiln.toml", command, 1, print)
    kept = tables(tmp_path / "clkiln.toml")
    assert [one.get("choose-group") for one in kept] == [[64]] * 2 + [None] * 2
    assert {one["tuned-on"] for one in kept} == {"spirv"} and kept[0]["values"] == {"n": 8}
    cli("build", "-o", "app.clbin")
    after = cli("exec", "app.clbin", "--", *command)
    assert after.stdout == before and "2 of 2 launches" in after.stderr


def test_a_bundle_with_versions_stays_readable():
    with Bundle.open(HERE / "versions1.clbin") as bundle:
        bundle.check()
        (general,), (_, stored) = bundle.program().images, bundle.program().every_image
    (version,) = versions_of(stored.image)
    assert (general.image.kind, stored.image.kind) == ("spirv", "spirv-versions")
    assert version[:6] == ("k", "k__version1", (1, 1, 1), True, False, True)
    rules = ArgumentRule(1, 0xFFFFFFFF, 6), ArgumentRule(0, 15), ArgumentRule(0, is_distinct=True)
    assert (version.kinds, version.rules) == ((ord("b"), 4), rules)
