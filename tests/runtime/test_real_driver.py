"""Both loaders on Debian's PoCL, running what they loaded."""

import subprocess
import sys

import clkiln
from clkiln.bundle.model import Kernel
from clkiln.sdk.vendor import write_python_loader
from tests.bundle import samples
from tests.runtime import harness

BRANCHES = b"""
#if N > 4
kernel void answer(global int *out) { *out = 100 + N; }
#else
kernel void answer(global int *out) { *out = -N; }
kernel void only_when_small(global int *out) { *out = 0; }
#endif
"""
KERNELS = Kernel("answer"), Kernel("only_when_small")


def test_a_define_given_at_load_picks_the_branch_and_has_its_own_cache_entry(loader, tmp_path):
    files = {
        "big.h": "#define ANSWER (100 + N)\n",
        "small.h": "#define ANSWER (-N)\n",
        "k.cl": '#if N > 4\n#include "big.h"\n#else\n#include "small.h"\n#endif\n'
        "kernel void answer(global int *out) { *out = ANSWER; }\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    path = clkiln.build(
        tmp_path / "k.cl", tmp_path / "a", targets="spirv", options="-DN=1", embed_source=True
    )
    for name in files:
        (tmp_path / name).unlink()

    def run(n):
        outcome = loader.load(path, env=harness.system_pocl(), run="answer", options=f"-DN={n}")
        return outcome.results, outcome.compiled

    assert [run(8), run(2), run(8), run(2)] == [
        ([108], True),
        ([-2], True),
        ([108], False),
        ([-2], False),
    ]


def test_two_different_devices_share_one_program_from_a_protected_bundle(loader, tmp_path):
    protection = {"compress": True, "key": samples.KEY, "signing_key": samples.SIGNING_KEY}
    path = samples.write(tmp_path / "a", (samples.SOURCE, BRANCHES), kernels=KERNELS, **protection)
    settings = {"key": samples.KEY.hex(), "public_key": samples.PUBLIC_KEY.hex(), "run": "answer"}
    env = harness.system_pocl() | {"POCL_DEVICES": "basic pthread"}
    first = loader.load(path, env=env, options="-DN=8", **settings)
    again = loader.load(path, env=env, options="-DN=8", no_compile=1, **settings)
    assert (first.results, again.results) == ([108, 108], [108, 108])


def test_the_vendored_loader_needs_nothing_of_clkiln(tmp_path):
    write_python_loader(tmp_path / "kernels_loader")
    samples.write(tmp_path / "a.clbin", (samples.SOURCE, BRANCHES), kernels=KERNELS)
    application = """if True:
        import sys
        sys.modules.update(clkiln=None, nacl=None, zstandard=None)  # importing these fails
        import numpy, pyopencl, pyopencl.array, kernels_loader
        queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
        bundle = open("a.clbin", "rb").read()
        program = kernels_loader.load(queue.context, bundle, options=["-D", "N=8"])
        out = pyopencl.array.empty(queue, 1, numpy.int32)
        program.answer(queue, (1,), None, out.data)
        try:
            kernels_loader.load(queue.context, bundle, devices=[])
        except kernels_loader.LoadError as error:
            print(out.get(), error)
    """
    env = harness.clean_environment(tmp_path) | harness.system_pocl()
    output = subprocess.check_output([sys.executable, "-c", application], cwd=tmp_path, env=env)
    assert output == b"[108] `devices` must be one or more of the context's devices\n"
