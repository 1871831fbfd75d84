"""Filling the cache never has a driver compile kernels that the application does not launch."""

import pytest

from clkiln.bundle.model import Kernel
from tests.bundle.samples import SOURCE, write
from tests.cli.test_prepare import prepare
from tests.fake_driver import script as fake
from tests.runtime import harness
from tests.runtime.vectors import RADEON

KERNELS = Kernel("used"), Kernel("unused")
TEXT = "".join(f"kernel void {k.name}(global int *out) {{ *out = 7; }}\n" for k in KERNELS).encode()
POCL = fake.platform().answering({fake.PLATFORM_VERSION: "OpenCL 3.0 PoCL 7.0"})


def test_pocl_compiles_only_the_kernel_that_is_launched(loader, tmp_path):
    path = write(tmp_path / "a", (SOURCE, TEXT), kernels=KERNELS)
    env = harness.system_pocl() | {"POCL_CACHE_DIR": str(tmp_path / "pocl")}
    outcome = loader.load(path, env=env, run="used")
    assert (outcome.results, outcome.cached) == ([7], False)
    assert [file.name for file in (tmp_path / "pocl").rglob("*used.so")] == ["used.so"]


def test_one_large_kernel_is_left_to_prepare(loader, tmp_path):
    path = write(tmp_path / "a", (SOURCE, TEXT + b" " * 2048), kernels=KERNELS[:1])
    assert not loader.load(path, POCL, RADEON).cached
    assert "compiled and cached" in prepare(tmp_path, [POCL, RADEON], path).stdout
    assert loader.load(path, POCL, RADEON, no_compile=1).cached


@pytest.mark.slow
def test_a_driver_that_was_slow_to_give_a_binary_is_not_asked_again(loader, tmp_path):
    slow, other = (write(tmp_path / name, (SOURCE, name.encode())) for name in ("slow", "other"))
    assert loader.load(slow, RADEON.on("binaries", "slow", "sleep", 1100)).cached
    for language in harness.LANGUAGES:
        assert not harness.Loader(language, tmp_path).load(other, RADEON).cached
    assert loader.load(other, RADEON.answering({fake.DRIVER_VERSION: "2.0"})).cached
