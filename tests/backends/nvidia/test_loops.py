"""Loops that sum in memory or run long batches, where their accesses meet and where they do not."""

import ctypes
import itertools
import re
import subprocess
import sys

import numpy as np
import pyopencl as cl
import pytest

import clkiln
from clkiln.compiler.clang import llvm_tool
from tests.backends.on_cpu import TRIPLE

pytestmark = pytest.mark.xdist_group("nvidia_loops")

WORDS = 256
IMAGES = {"general": "", "for few threads": "-versions"}
HEAD = "kernel void {}(global uint *all, int from, int to, int other, int count)"
PLACES = "global uint *in = all + from, *sum = all + to, *second = all + other;"
UP = "for (int i = 0; i < count; i++)"


def _up(turn):
    return lambda count: map(turn, range(count))


# Each body, and its turns as statements on `m`, the memory's words, and `b`, its bytes.
SUMS = {
    "plain": (f"{UP} *sum = *sum * 3 + in[i];", _up("m[t] = m[t] * 3 + m[f + {}]".format)),
    "stored_first": (
        f"{UP} *sum += 1, *sum *= in[i] | 1;",
        _up("m[t] += 1; m[t] *= m[f + {}] | 1".format),
    ),
    "only_stored": (
        f"{UP} *sum = in[i] + in[i + 1];",
        _up("m[t] = m[f + {0}] + m[f + {0} + 1]".format),
    ),
    "two": (
        f"{UP} *sum = *sum * 3 + in[i], *second = *second * 5 + in[i];",
        _up("m[t] = m[t] * 3 + m[f + {0}]; m[o] = m[o] * 5 + m[f + {0}]".format),
    ),
    "fixed_load": (
        f"{UP} *sum += in[i] * *second;",
        _up("m[t] += m[f + {}] * m[o]".format),
    ),
    "bytes": (
        f"{UP} *sum = *sum * 3 + ((global uchar *)in)[i];",
        _up("m[t] = m[t] * 3 + b[4 * f + {}]".format),
    ),
    "byte_of_the_sum": (
        f"{UP} ((global uchar *)sum)[1] += in[i] >> 8;",
        _up("b[4 * t + 1] += m[f + {}] >> 8".format),
    ),
    "indirect": (
        f"{UP} *sum = *sum * 3 + all[in[i] % 128];",
        _up("m[t] = m[t] * 3 + m[m[f + {}] % 128]".format),
    ),
    "known_count": (
        "for (int i = 0; i < 96; i++) *sum = *sum * 3 + in[i];",
        lambda _: map("m[t] = m[t] * 3 + m[f + {}]".format, range(96)),
    ),
    "loaded_bound": (
        "for (int i = 0; i < *second % 32; i++) *sum += in[i];",
        lambda _: ["i = 0\nwhile i < m[o] % 32: m[t] += m[f + i]; i += 1"],
    ),
}
TALLIES = {
    "tallying": (
        f"local uint bins[2]; bins[0] = bins[1] = 0; {UP} atomic_add(bins + in[i] % 2, in[i]);"
        "*sum = bins[1];",
        lambda count: [f"m[t] = sum(m[f + i] for i in range({count}) if m[f + i] % 2)"],
    )
}
# Each loop and its indices. The sum is a variable.
COUNTERS = {
    "up": (UP, range),
    "through": ("for (int i = 0; i <= count; i++)", lambda count: range(count + 1)),
    "threes": ("for (int i = 0; i < count; i += 3)", lambda count: range(0, count, 3)),
    "down": ("for (int i = count; i > 0; i -= 2)", lambda count: range(count, 0, -2)),
    "down_through": ("for (long i = count; i >= 0; i--)", lambda count: range(count, -1, -1)),
    "unequal": ("for (size_t i = count; i != 0; i--)", lambda count: range(count, 0, -1)),
    "wrapping": (
        "for (uint n = -20, i = 0; n != count - 20; n++, i++)",
        range,
    ),
}
COUNTING = {
    f"counting_{name}": (
        f"uint own = 1; {loop} own = own * 3 + in[i]; *sum = own;",
        lambda count, indices=indices: [
            "own = 1",
            *map("own = own * 3 + m[f + {}]".format, indices(count)),
            "m[t] = own",
        ],
    )
    for name, (loop, indices) in COUNTERS.items()
}
MOVING = {
    "adding": (
        f"{UP} sum[i] = sum[i] * 3 + in[i];",
        _up("m[t + {0}] = m[t + {0}] * 3 + m[f + {0}]".format),
    ),
    "in_rows": (
        f"{UP} all[to + from - i + 70] += all[other + i + from];",
        _up("m[t + f - {0} + 70] += m[o + {0} + f]".format),
    ),
}
KERNELS = SUMS | TALLIES | COUNTING | MOVING
TEXT = "\n".join(f"{HEAD.format(name)} {{ {PLACES} {KERNELS[name][0]} }}" for name in KERNELS)


class Wrapping:
    def __init__(self, array):
        self._array = array

    def __getitem__(self, at):
        return int(self._array[at])

    def __setitem__(self, at, value):
        self._array[at] = value % 256**self._array.itemsize


def wrong(run):
    """The sums lie before, among and after the words that are read."""
    chance, found = np.random.default_rng(0), []
    for (name, (_, turns)), count in itertools.product(KERNELS.items(), range(70)):
        source, target, other = map(int, chance.integers((8, 0, 0), (16, 110, 110)))
        other = target if count % 7 == 3 else other
        memory = chance.integers(0, 2**32, WORDS, np.uint32)
        got = run(name, memory.copy(), source, target, other, count)
        views = {"m": Wrapping(memory), "b": Wrapping(memory.view(np.uint8))}
        exec("\n".join(turns(count)), views | {"f": source, "t": target, "o": other})
        if not np.array_equal(got, memory):
            found.append((name, source, target, other, count))
    return found


@pytest.fixture(scope="module")
def ir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loops")
    (folder / "k.cl").write_text(TEXT)
    table = '[[launches]]\nkernel = "{}"\ngroup = [1]\nresident-groups = 1\n'
    (folder / "clkiln.toml").write_text('sources = "k.cl"\n' + "".join(map(table.format, KERNELS)))
    words = "build", "-t", "compute_70", "--emit", "ll"
    subprocess.run([sys.executable, "-m", "clkiln", *words], cwd=folder, check=True)
    texts = {kind: (folder / f"k{end}.compute_70.ll").read_text() for kind, end in IMAGES.items()}
    return {kind: re.sub(r"__version\d+", "", text) for kind, text in texts.items()}


@pytest.mark.parametrize("name", sorted(KERNELS.keys() - {"loaded_bound", "only_stored", *MOVING}))
def test_a_loop_has_a_copy_that_loads_for_many_turns_and_stores_nothing(ir, name):
    blocks = re.search(rf"(?s)@{name}\(.*?\n}}", ir["general"])[0].split("\n\n")
    most = max(one.count("= load") for one in blocks if "store" not in one)
    assert most >= (16 if name in COUNTING else 4 if name in TALLIES else 8)


@pytest.mark.parametrize(("name", "loads"), [("counting_up", 32), ("adding", 16)])
def test_a_version_for_few_threads_loads_further_ahead(ir, name, loads):
    bodies = (re.search(rf"(?s)@{name}\(.*?\n}}", text)[0] for text in ir.values())
    general, own = (max(one.count("= load") for one in body.split("\n\n")) for body in bodies)
    assert general < own == loads


@pytest.mark.parametrize("image", IMAGES)
def test_the_results_on_this_cpu(ir, image, tmp_path):
    text = re.sub(r'(?m)^target .*|ptx_kernel|"target-\w+"="\S*"', "", ir[image])
    text = re.sub(r'asm "mov\S* \$0, \$1;", "\S*"', 'asm "", "=r,0"', text)
    flags = [f"-mtriple={TRIPLE}", "-O0", "-relocation-model=pic", "-filetype=obj", "-o", "k.o"]
    subprocess.run([llvm_tool(22, "llc"), *flags], input=text.encode(), cwd=tmp_path, check=True)
    subprocess.run(["cc", "-shared", "k.o", "-o", "k.so"], cwd=tmp_path, check=True)
    library = ctypes.CDLL(tmp_path / "k.so")

    def run(name, memory, *numbers):
        library[name](ctypes.c_void_p(memory.ctypes.data), *numbers)
        return memory

    assert wrong(run) == []


@pytest.mark.gpu
@pytest.mark.parametrize("target", ["sm_90", "compute_50"])
def test_the_results_on_a_gpu(on_gpu, target):
    def build(folder):
        (folder / "k.cl").write_text(TEXT)
        clkiln.build(folder / "k.cl", folder / "k.clbin", targets=target)

    folder, queue = on_gpu(build)
    program = clkiln.load(queue.context, folder / "k.clbin", cache=False)
    kernels = {name: cl.Kernel(program, name) for name in KERNELS}
    buffer = cl.Buffer(queue.context, 0, 4 * WORDS)

    def run(name, memory, *numbers):
        cl.enqueue_copy(queue, buffer, memory)
        kernels[name](queue, (1,), None, buffer, *map(np.int32, numbers))
        cl.enqueue_copy(queue, memory, buffer)
        return memory

    assert wrong(run) == []
