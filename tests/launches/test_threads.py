"""Versions whose threads do several work-items. Without a GPU, their IR runs on this CPU."""

import ctypes
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import clkiln
from clkiln.bundle.reader import Bundle
from clkiln.bundle.versions import Threads, pack_versions, versions_of
from clkiln.compiler.clang import llvm_tool
from clkiln.interposer.specialising import launch_tables
from conformance.launches import grids
from conformance.launches.trials import grid_trial, holds, in_space
from tests.backends.on_cpu import TRIPLE, aligned, shared_library
from tests.interposer.conftest import run_clkiln
from tests.launches.test_code import by_kernel, with_versions

pytestmark = pytest.mark.xdist_group("version_threads")

FOR_CPU = {
    r"(?m)^target .*|ptx_kernel | addrspace\(\d\)|dso_local |\"target-\w+\"=\"[^\"]*\"": "",
    r"@llvm\.nvvm\.read\.ptx\.sreg\.(\w+)(?:\.(\w))?": lambda m: (
        f"@read_{'_'.join(filter(None, m.groups()))}"
    ),
    r'"mov\.b(?:32|64) \$0, \$1;", "=.,."': '"", "=r,0"',
    r"addrspacecast ptr": "bitcast ptr",
}


def on_cpu(folder):
    clang = [llvm_tool(22, "clang"), "-cc1", "-triple", TRIPLE, "-w", "-target-feature", "+fma"]
    commands = [[*clang, Path(__file__).with_name("threads_on_cpu.c")]]
    for file in folder.glob("*.sm_90.ll"):
        text = file.read_text()
        for pattern, replacement in FOR_CPU.items():
            text = re.sub(pattern, replacement, text)
        (own := file.with_suffix(".cpu.ll")).write_text(text)
        commands.append([*clang, own])
    return shared_library(folder, commands)


def result(library, name, call, offset, groups, group):
    memory = aligned(np.random.default_rng(0).uniform(-2, 2, (3, grids.CELLS)).astype("f"))
    pointers = (ctypes.c_void_p * 3)(*(memory[at].ctypes.data for at in call.buffers))
    ranges = np.array([offset, groups, group], np.uint32)
    library.launch(library[name], pointers, call.n, call.m, len(call.size), ranges.ctypes)
    return memory.tobytes()


def compare(folder, seeds):
    """Returns how many launches were compared, and the kernels that differ."""
    trials = {f"k{seed}": grid_trial(seed, is_plain=True) for seed in seeds}
    (folder / "k.cl").write_text("".join(trial.launch.text for trial in trials.values()))
    (project := folder / "clkiln.toml").write_text('sources = "k.cl"\noptions = "-w"\n')
    tables = [trial.tables[0] for trial in trials.values()]
    launch_tables.rewrite(project, lambda *_: False, {"k": tables})
    run_clkiln(folder, "build", "-t", "sm_90", "--emit", "ll", "-o", "k.clbin")
    library, count, wrong = on_cpu(folder), 0, set()
    with Bundle.open(folder / "k.clbin") as bundle:
        versions = versions_of(bundle.program().every_image[-1].image)
    for version in versions:
        trial, threads = trials[version.kernel], version.threads
        for call in (call for call in trial.calls if holds(trial.tables[0], call)):
            size, group = np.array(in_space(call.size)), in_space(call.group or (1,))
            expected = result(library, version.kernel, call, (0, 0, 0), size // group, group)
            groups = (size - 1) // threads.items // threads.group + 1
            if result(library, version.name, call, size - 1, groups, threads.group) != expected:
                wrong.add(version.kernel)
            count += 1
    return count, wrong


def test_random_kernels_give_their_general_kernels_bits(tmp_path):
    count, wrong = compare(tmp_path, range(64, 88))  # some part ways after a store
    assert not wrong and count > 36


SHARED = 'distinct = ["a", "c"]\naligned = ["a", "c"]\nchoose-group = [64]\nitems-per-thread = '
HEADING = "kernel void {}(global const float *a, global float *c, int n, pair p)"
WINDOW = "float s = 0; for (int k = max(0, 3 - j); k < n; k++) s += a[k * n + i]; c[j * n + i] = s;"
KERNELS = {
    "streams": ("if (i < n) c[i] += a[i];", "[4]"),
    "blurs": ("c[j * 512 + i] = a[j * 512 + i] + a[(j + 1) * 512 + i];", "[1, 4]"),
    "has_its_group": ("c[get_group_id(0) * 32 + get_local_id(0)] = 1;", "[4]\ngroup = [32]"),
    "clipped": (WINDOW, "[1, 4]"),
    "untimed": (WINDOW, "[1, 4]\nrecorded = true"),
    "asks_for_group": ("c[i] = get_local_id(0);", "[4]"),
    "waits": ("c[i] = 1; barrier(CLK_GLOBAL_MEM_FENCE); c[i] += c[0];", "[4]\ngroup = [32]"),
    "takes_turns": ("c[i] = atomic_inc((global int *)c);", "[4]"),
    "in_step": ("((volatile global float *)c)[i] = c[i + 1];", "[4]"),
    "changes_struct": ("p.both[i & 1] += a[i]; c[i] = p.both[n & 1];", "[4]"),
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder, ids = tmp_path_factory.mktemp("k"), "int i = get_global_id(0), j = get_global_id(1);"
    texts = (f"{HEADING.format(name)} {{ {ids} {body} }}" for name, (body, _) in KERNELS.items())
    (folder / "k.cl").write_text("typedef struct { float both[2]; } pair;" + "\n".join(texts))
    tables = (f'[[launches]]\nkernel = "{k}"\n{SHARED}{own}\n' for k, (_, own) in KERNELS.items())
    (folder / "clkiln.toml").write_text('sources = "k.cl"\n' + "".join(tables))
    run_clkiln(folder, "build", "-t", "sm_90,gfx1100,spirv", "--emit", "sass", "-o", "k.clbin")
    return folder


def test_only_work_items_that_keep_to_themselves_share_a_thread(built):
    shared = {"streams", "blurs", "has_its_group", "clipped"}
    assert with_versions(built / "k.clbin") == {"sm_90": shared}


def test_neighbours_load_vectors_and_share_their_loads(built):
    code = by_kernel(built / "k-versions.sm_90.sass")
    assert code["streams"].count("LDG.E.128") == 2 and "STG.E.128" in code["has_its_group"]
    assert code["blurs"].count("LDG") == 5 + 2  # and one work-item's, at the edge


GEOMETRY = """kernel void k(global int *out) {
    if (get_global_id(0) == get_global_offset(0) && get_global_id(1) == get_global_offset(1))
        for (int d = 0; d < 2; d++)
            vstore3((int3)(get_global_offset(d), get_global_size(d), get_local_size(d)), d, out);
}"""
LAUNCHING = """
import clkiln, numpy as np, pyopencl as cl
queue = cl.CommandQueue(cl.create_some_context(False))
k, out = cl.Kernel(clkiln.load(queue.context, "k.clbin"), "k"), cl.Buffer(queue.context, 0, 24)
for size, group, offset in {}:
    k(queue, size, group, out, global_offset=offset)
    cl.enqueue_copy(queue, seen := np.empty(6, np.int32), out)
    print(*seen)
"""


@pytest.mark.slow
def test_the_library_launches_threads_that_cover_the_range(tmp_path, monkeypatch, cli):
    """A version that tells its range stands in for one that only a GPU could run."""
    stood_in = {
        "threads": Threads((4, 1, 1), (4, 3, 1)),
        "zero_offset": True,
        "ignores_group": True,
    }
    monkeypatch.setattr(
        "clkiln.compiler.run.versions.pack_versions",
        lambda each: pack_versions(one._replace(**stood_in) for one in each),
    )
    (tmp_path / "k.cl").write_text(GEOMETRY)
    table = '[[launches]]\nkernel = "k"\naligned = [0]\nleast-size = 50\nmost-size = 1000'
    (tmp_path / "clkiln.toml").write_text(f'sources = "k.cl"\n{table}')
    clkiln.build(tmp_path / "clkiln.toml", tmp_path / "k.clbin", targets="spirv")
    sizes = (33, 7), (32, 6), (16, 3), (15, 9), (100, 11)
    launches = [
        *((size, None, None) for size in sizes),
        ((32, 6), (2, 2), None),
        ((32, 6), None, (1, 0)),
    ]
    said = cli("exec", "k.clbin", "--", sys.executable, "-c", LAUNCHING.format(launches))
    assert said.stdout.splitlines()[:2] == ["32 12 4 6 3 1", "31 8 4 5 2 1"]
    assert "2 of 7 launches were specialised" in said.stderr


def test_a_bundle_with_threads_and_sizes_stays_readable():
    with Bundle.open(Path(__file__).with_name("threads1.clbin")) as bundle:
        bundle.check()
        (version,) = versions_of(bundle.program().every_image[-1].image)
    assert (version.group, version.kinds) == ((32, 1, 1), tuple(b"rb"))
    assert (version.threads, version.sizes) == (((64, 2, 1), (4, 3, 1)), (1000, 1 << 40))
