"""One module with a kernel for each feature, which most tests share."""

import pytest

import clkiln
from conformance.devices import open_queue
from conformance.producers import PRODUCERS
from tests.backends.modules.making import AMD, HERE, OPTIONS


@pytest.fixture(scope="session")
def interpreter():
    return open_queue(f"interpreter:{AMD}")


@pytest.fixture(scope="session")
def module(tmp_path_factory):
    path = tmp_path_factory.mktemp("module") / "everything.spv"
    PRODUCERS["clang"](HERE / "everything.cl", path, [*OPTIONS, "-cl-kernel-arg-info"])
    return path


@pytest.fixture(scope="session")
def bundle(module):
    return clkiln.build(module, module.with_suffix(".clbin"), targets=[AMD, "sm_90"])
