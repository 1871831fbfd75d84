import shutil
import tomllib

import pytest

from clkiln.interposer import record_command
from tests.interposer.conftest import run_clkiln

pytestmark = pytest.mark.xdist_group("pruning")

ENDS_WELL_ON_A_SIGNAL = "trap 'exit 0' TERM; kill $PPID; while :; do sleep 0.1; done"
SOURCE = """#include "{0}.h"
#include "shared.h"
#ifdef cl_khr_{1}
#endif
kernel void k(global int *out) {{ *out = N; }} // {0}
"""


@pytest.fixture(scope="module")
def versions(tmp_path_factory, app):
    """A recording of two versions, and the command that runs the new one."""
    folder = tmp_path_factory.mktemp("versions")
    (folder / "shared.h").write_text("// shared\n")
    for name, extension in (("old", "fp16"), ("new", "fp64")):
        (folder / f"{name}.h").write_text(f"// {name} header\n")
        (folder / f"{name}.cl").write_text(SOURCE.format(name, extension))
    run = f"{app} build {folder}/%s.cl '-I{folder} -DN=%d'"
    both = f"{run % ('old', 1)} && {run % ('new', 2)}"
    run_clkiln(folder, "record", "-o", "r", "--", "sh", "-c", both)
    return folder / "r", run % ("new", 2)


@pytest.fixture
def recording(versions, tmp_path):
    return shutil.copytree(versions[0], tmp_path / "r")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def programs(folder):
    return list(tomllib.loads((folder / "clkiln.toml").read_text())["program"].values())


def prune(folder, command):
    said = []
    return record_command.record(
        ["sh", "-c", command], folder, None, False, said.append, prunes=True
    ), said


def test_it_drops_the_old_program_with_its_files_and_nothing_else(versions, recording):
    new, project = programs(recording)[1], recording / "clkiln.toml"
    project.write_bytes(
        b'targets = ["spirv"] # mine\r\n' + project.read_bytes().replace(b"\n", b"\r\n")
    )
    (recording / "notes.cl").write_text("mine")
    status, said = prune(recording, versions[1])
    assert (status, said[-1]) == (0, "pruned 1 program that this run did not build")
    assert programs(recording) == [new] and project.read_bytes().startswith(b"targets = [")
    left = b"".join(contents(recording).values())
    assert b"// old" not in left and b"fp16" not in left
    assert all(text in left for text in (b"// new header", b"// shared", b"#define cl_khr_fp64"))
    assert (recording / "notes.cl").exists() and len(list((recording / "headers").iterdir())) == 1


def test_it_keeps_a_file_that_a_program_of_the_user_names(versions, recording):
    source = programs(recording)[0]["sources"]
    with (recording / "clkiln.toml").open("a") as project:
        project.write(f'\n[program.mine]\nsources = "./{source}"\n')
    assert prune(recording, versions[1])[1][-1].startswith("pruned 1 program")
    assert (recording / source).exists()


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


EDITS = {
    "options": lambda at, unit: edit(at / "clkiln.toml", "-DN=1", "-DN=7"),
    "a comment above": lambda at, unit: edit(at / "clkiln.toml", "to.\n\n[", "to.\n\n# mine\n["),
    "source": lambda at, unit: edit(at / unit["source"], "= N", "= -N"),
    "a header": lambda at, unit: edit(next((at / unit["headers"]).rglob("old.h")), "old", "my"),
    "a new header": lambda at, unit: (at / unit["headers"] / "mine.h").write_text("mine"),
    "macros": lambda at, unit: edit(at / unit["macros"], "#undef", "// mine\n#undef"),
    "another device": lambda at, unit: (at / "clkiln.toml").write_text(
        (at / "clkiln.toml").read_text().replace('"spirv"', '"gfx1100"', 1)
    ),
}


@pytest.mark.parametrize(
    "name", [pytest.param(one, marks=pytest.mark.slow if n else ()) for n, one in enumerate(EDITS)]
)
def test_it_keeps_what_is_edited(versions, recording, name):
    EDITS[name](recording, programs(recording)[0]["recorded"][0])
    before = contents(recording)
    status, said = prune(recording, versions[1])
    assert (status, contents(recording)) == (0, before) and said[-1].startswith("kept ")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("%s; exit 3", "the command failed"),
        ("true # %s", "built no program"),
        pytest.param("THEN_DIE=1 exec %s", "the command failed", marks=pytest.mark.slow),
        pytest.param(f"%s; {ENDS_WELL_ON_A_SIGNAL}", "interrupted", marks=pytest.mark.slow),
        pytest.param("%s'x;'; true", "refused a build", marks=pytest.mark.slow),
        pytest.param("THEN_DIE=1 %s; true", "did not end well", marks=pytest.mark.slow),
        pytest.param("WITH_BINARY=1 %s", "binaries", marks=pytest.mark.slow),
    ],
)
def test_it_drops_nothing_after_a_run_that_may_have_missed_some(
    versions, recording, command, cause
):
    before = contents(recording)
    status, said = prune(recording, command % versions[1])
    assert status and cause in said[-1] and contents(recording) == before
