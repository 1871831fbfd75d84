import os
import subprocess
import sys
from pathlib import Path

import pytest

from clkiln.compiler.store import Store
from tests.compiler.kernels import PLAIN, misses, writing

BUILD = ("a.cl", "b.cl", "-t", "spirv", "-o", "out")
INCLUDING = '#include "value.h"\n' + writing("VALUE")


def test_only_what_changed_is_compiled_and_the_cache_says_why(files, cli, first_value):
    files({"a.cl": INCLUDING, "value.h": "#define VALUE 1", "b.cl": PLAIN})
    assert set(misses(cli, *BUILD).values()) == {"not built before"}
    cold = Path("out").read_bytes()
    assert misses(cli, *BUILD) == {} and Path("out").read_bytes() == cold
    files({"value.h": "#define VALUE 2"})
    assert misses(cli, *BUILD) == {("a", "spirv"): "source changed"}
    assert first_value("out", program="a") == 2
    assert set(misses(cli, *BUILD, "-DX").values()) == {"options changed"}


def test_a_new_header_that_shadows_an_old_one_is_noticed(files, cli, first_value):
    files({"k.cl": INCLUDING, "last/value.h": "#define VALUE 1"})
    build = ("k.cl", "-t", "spirv", "-Ifirst", "-I", "last")
    for value, header in enumerate(("last/value.h", "first/value.h", "value.h"), 1):
        files({header: f"#define VALUE {value}"})
        assert misses(cli, *build) and not misses(cli, *build)
        assert first_value("k.clbin") == value


def test_a_header_that_appears_is_noticed_by_has_include(files, cli, first_value):
    probing = '#if __has_include("extra.h")\n#define VALUE 2\n#else\n#define VALUE 1\n#endif\n'
    files({"k.cl": INCLUDING, "value.h": probing})
    cli("build", "k.cl", "-t", "spirv")
    files({"extra.h": ""})
    cli("build", "k.cl", "-t", "spirv")
    assert first_value("k.clbin") == 2


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-1], lambda data: b"", lambda data: bytes(len(data))],
    ids=["cut short", "empty", "zeros"],
)
def test_another_folder_shares_the_cache_and_damage_is_only_a_miss(files, cli, damage):
    files({"one/k.cl": PLAIN, "two/k.cl": PLAIN})
    assert misses(cli, "k.cl", "-t", "spirv", cwd="one")
    assert not misses(cli, "k.cl", "-t", "spirv", cwd="two")
    for entry in Path("jobs").glob("*/*"):
        entry.write_bytes(damage(entry.read_bytes()))
    assert misses(cli, "k.cl", "-t", "spirv", cwd="two")
    assert Path("one/k.clbin").read_bytes() == Path("two/k.clbin").read_bytes()


def test_a_cached_job_repeats_its_warnings(files, cli):
    files({"k.cl": "#warning mind the gap\n" + PLAIN})
    for _ in range(2):
        assert "k.cl:1:2: warning: mind the gap" in cli("build", "k.cl", "-t", "spirv").stderr


def test_concurrent_builds_agree(files):
    files({"a.cl": writing(1), "b.cl": writing(2)})
    command = [sys.executable, "-m", "clkiln", "build", *BUILD[:-1]]
    builds = [subprocess.Popen([*command, f"out{number}"]) for number in range(4)]
    assert [build.wait() for build in builds] == [0] * 4
    assert len({Path(f"out{number}").read_bytes() for number in range(4)}) == 1


def test_the_least_recently_used_entries_go_first(tmp_path):
    store = Store(tmp_path)
    for age, key in enumerate(("aa1", "bb2", "cc3")):
        store.put(key, None, {"data": bytes(1000)})
        os.utime(next(tmp_path.glob(f"{key[:2]}/*")), (age, age))
    store.get("aa1")
    store.trim(2700)
    assert [store.has(key) for key in ("aa1", "bb2", "cc3")] == [True, False, True]


def test_a_build_keeps_the_cache_within_its_size(files, cli):
    files({"k.cl": PLAIN})
    cli("build", "k.cl", "-t", "spirv", env={"CLKILN_JOB_CACHE_SIZE": "0"})
    assert not list(Path("jobs").glob("*/*"))
