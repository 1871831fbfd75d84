import json
import os
import resource
import signal
import subprocess
import time

import pytest

from clkiln.runtime import cache
from tests.bundle.samples import SOURCE, write
from tests.fake_driver import script as fake
from tests.runtime import harness
from tests.runtime.harness import LANGUAGES, Loader
from tests.runtime.vectors import RADEON, gfx

RIGHT = ["compiled(<source>||gfx1100)"]


@pytest.fixture
def bundle(tmp_path):
    return write(tmp_path / "app.clbin", SOURCE)


@pytest.mark.parametrize("second", LANGUAGES)
def test_what_one_loader_compiled_neither_compiles_again(loader, bundle, tmp_path, second):
    first = loader.load(bundle, RADEON)
    assert (first.compiled, first.cached, first.results) == (True, True, RIGHT)
    again = Loader(second, tmp_path).load(bundle.rename(tmp_path / "moved"), RADEON)
    assert (again.compiled, again.cached, again.results) == (False, True, RIGHT)
    assert again.builds == [("gfx1100", "binary", "")]
    assert os.fsencode(tmp_path) not in loader.cache_files[0].read_bytes()


def test_machine_code_is_not_cached(loader, tmp_path):
    assert not loader.load(write(tmp_path / "a", gfx("gfx1100")), RADEON).compiled
    assert not (tmp_path / "home").exists()


def test_the_key_covers_all_that_changes_the_binary(loader, bundle, tmp_path):
    changed = {fake.NAME: "x", fake.VENDOR: "x", fake.DRIVER_VERSION: "1.1", fake.ADDRESS_BITS: 32}
    loads = [
        loader.load(bundle, RADEON),
        loader.load(write(tmp_path / "b", (SOURCE, b"<sourcE>")), RADEON),
        loader.load(bundle, RADEON, options="-DN=1"),
        loader.load(bundle, RADEON, env={"CLKILN_BUILD_OPTIONS": "-g"}),
        loader.load(bundle, fake.platform("2.1"), RADEON),
        loader.load(bundle, fake.platform().answering({fake.PLATFORM_NAME: "x"}), RADEON),
        *(loader.load(bundle, RADEON.answering({q: value})) for q, value in changed.items()),
    ]
    assert [each.compiled for each in loads] == [True] * len(loader.cache_files)


@pytest.mark.parametrize("options", ["-I headers", "-w -include x.h"])
def test_a_build_that_may_read_files_is_not_cached(loader, bundle, options):
    assert loader.load(bundle, RADEON, options=options).compiled
    assert not loader.cache_files


@pytest.mark.parametrize("call", ["build", "kernel"])
def test_a_failure_is_not_stored(loader, bundle, call):
    assert loader.load(bundle, RADEON.failing(call, "source", -11)).error
    assert not loader.cache_files


@pytest.mark.parametrize(
    "spoil", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-3] + b"X" + data[-2:]]
)
def test_a_bad_entry_is_rebuilt(loader, bundle, spoil):
    loader.load(bundle, RADEON)
    (entry,) = loader.cache_files
    good = entry.read_bytes()
    entry.write_bytes(spoil(good))
    outcome = loader.load(bundle, RADEON)
    assert (outcome.compiled, outcome.results, entry.read_bytes()) == (True, RIGHT, good)


def test_an_entry_under_another_s_name_is_not_taken(loader, bundle):
    loader.load(bundle, RADEON)
    (entry,) = loader.cache_files
    loader.load(bundle, RADEON, options="-DN=1")
    next(other for other in loader.cache_files if other != entry).replace(entry)
    assert loader.load(bundle, RADEON).results == RIGHT


def test_an_entry_that_the_driver_refuses_is_rebuilt(loader, bundle):
    loader.load(bundle, RADEON)
    outcome = loader.load(bundle, RADEON.failing("create", "compiled(", -42))
    assert (outcome.compiled, outcome.results) == (True, RIGHT)


@pytest.mark.parametrize("switch", [{"no_compile": 1}, {"env": {"CLKILN_NO_COMPILE": "1"}}])
def test_the_switch_forbids_compiling_but_not_the_cache(loader, bundle, switch):
    refused = loader.load(bundle, RADEON, **switch)
    assert "source: it needs compiling, which is forbidden" in refused.text
    assert refused.error and refused.builds == []
    loader.load(bundle, RADEON, env={"CLKILN_NO_COMPILE": "0"})
    assert loader.load(bundle, RADEON, **switch).results == RIGHT


@pytest.mark.parametrize("switch", [{"no_cache": 1}, {"env": {"CLKILN_CACHE_SIZE": "0"}}])
def test_the_cache_can_be_turned_off(loader, bundle, switch):
    loader.load(bundle, RADEON)
    outcome = loader.load(bundle, RADEON, **switch)
    assert outcome.compiled and not outcome.cached


# Permissions do not stop root, so these are folders that nobody can write in.
@pytest.mark.parametrize("folder", ["/proc/self", "/proc/self/new", "{bundle}", "{bundle}/below"])
def test_a_folder_that_cannot_be_written_is_no_error(loader, bundle, folder):
    outcome = loader.load(bundle, RADEON, cache=folder.format(bundle=bundle))
    assert (outcome.results, outcome.cached) == (RIGHT, False)


@pytest.mark.parametrize(
    ("variable", "below"), [("XDG_CACHE_HOME", "clkiln"), ("HOME", ".cache/clkiln")]
)
def test_the_default_folder(loader, bundle, tmp_path, variable, below):
    env = {"CLKILN_HOME": "", "XDG_CACHE_HOME": "", "HOME": ""}
    assert not loader.load(bundle, RADEON, env=env).cached
    loader.load(bundle, RADEON, env=env | {variable: str(tmp_path / "größe x")})
    assert cache.stats(tmp_path / "größe x" / below / "programs").entries == 1


def test_the_size_is_bounded_and_the_least_recently_used_goes(loader, tmp_path):
    def load(letter, size=400_000):
        path = write(tmp_path / "a", (SOURCE, letter * size))
        return loader.load(path, RADEON, env={"CLKILN_CACHE_SIZE": "1"})

    load(b"a"), load(b"b")
    folder = loader.cache_files[0].parent
    foreign, abandoned, in_progress = (
        folder / n for n in ("notes", f".{0:016}.tmp", f".{1:016}.tmp")
    )
    foreign.touch(), abandoned.touch()
    for path in loader.cache_files:
        os.utime(path, (0, time.time() - 3600))
    in_progress.touch()
    assert not load(b"a").compiled
    load(b"c")
    assert cache.stats(folder).entries == 2
    assert (foreign.exists(), abandoned.exists(), in_progress.exists()) == (True, False, True)
    assert not load(b"d", 2 << 20).cached
    assert [load(letter).compiled for letter in (b"a", b"c", b"b")] == [False, False, True]


def test_stats_and_clear(bundle, tmp_path, monkeypatch):
    monkeypatch.setenv("CLKILN_HOME", str(tmp_path / "home"))
    assert cache.clear().entries == 0
    loader = Loader("python", tmp_path)
    loader.load(bundle, RADEON)
    (entry,) = loader.cache_files
    (foreign := entry.with_name("notes")).touch()
    assert cache.stats()[:3] == (entry.parent, 1, entry.stat().st_size)
    assert cache.clear().entries == 1
    assert loader.cache_files == [foreign]


def test_sixteen_processes_share_a_cache_while_some_are_killed_mid_write(tmp_path):
    source = "x" * 1_000_000
    bundle = write(tmp_path / "a", (SOURCE, source.encode()))
    environment = harness.fake_environment(tmp_path, [RADEON.on("build", "x", "sleep", 100)])

    def start(number, options, most_bytes=resource.RLIM_INFINITY):
        def limit():  # the system kills a process whose file reaches this size
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

        command = harness.PYTHON_LOADER if number < 4 else [harness.c_loader()]
        return subprocess.Popen(
            [*command, bundle, f"options={options}"],
            env=environment, cwd=harness.ROOT, stdout=subprocess.PIPE, preexec_fn=limit,
        )  # fmt: skip

    def right(process, options):
        binary = json.loads(process.communicate()[0])["choices"][0][3]
        return binary == f"compiled({source}|{options}|gfx1100)"

    # The doomed have keys that nobody fills before them, so each does get as far as its write.
    plan = {n: f"-DN={n % 3}" if n % 2 else f"-DDOOMED={n % 3}" for n in range(16)}
    running = {n: start(n, plan[n], *([] if n % 2 else [500_000 + n])) for n in plan}
    assert all(right(running[n], plan[n]) for n in plan if n % 2)
    for number in range(0, 16, 2):
        running[number].communicate()
        assert running[number].returncode == -signal.SIGXFSZ
    assert len(list((tmp_path / "home/programs").glob(".*.tmp"))) == 8

    afterwards = {n: start(n, plan[n]) for n in plan}
    assert all(right(afterwards[n], plan[n]) for n in plan)
    assert cache.stats(tmp_path / "home/programs").entries == 6
