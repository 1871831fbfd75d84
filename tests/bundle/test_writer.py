import os
import resource
import signal
import stat
from contextlib import contextmanager

import pytest

from clkiln.bundle.errors import BundleError
from clkiln.bundle.reader import Bundle
from clkiln.bundle.writer import BundleWriter
from tests.bundle import samples
from tests.bundle.samples import SOURCE, machine_code, write


@pytest.fixture
def previous(tmp_path):
    """An earlier output, which the test must leave alone in its folder."""
    path = tmp_path / "app.clbin"
    path.write_bytes(b"previous")
    yield path
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"previous")


@contextmanager
def files_limited_to(size):
    before, handler = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("size", [10, 1 << 20])  # fails when the file is closed; while streaming
def test_a_disk_that_takes_no_more_is_named(previous, size):
    refused = pytest.raises(BundleError, match=r"cannot write .*app\.clbin: File too large")
    with refused, files_limited_to(100):
        write(previous, (SOURCE, bytes(size)))


@pytest.mark.parametrize("fault", [KeyboardInterrupt, FileNotFoundError])
def test_the_caller_s_exception_passes_through(previous, fault):
    with pytest.raises(fault), BundleWriter(previous) as writer:
        writer.add_image(writer.add_program("a", ()), SOURCE, b"text")
        raise fault


def test_what_a_bundle_cannot_hold(previous):
    with pytest.raises(BundleError, match="has 0 bytes"):
        write(previous, (SOURCE, b""))
    with pytest.raises(BundleError, match="NUL"):
        write(previous, SOURCE, name="a\0b")
    with (
        pytest.raises(BundleError, match="two programs are named 'a'"),
        BundleWriter(previous) as w,
    ):
        w.add_program("a", ()), w.add_program("a", (), "other"), w.add_program("a", ())


def test_an_output_that_is_not_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in (
        ("", "it is a folder"),
        ("pipe", "not a regular file"),
        ("no/a", "No such file"),
    ):
        with pytest.raises(BundleError, match=cause):
            write(tmp_path / name, SOURCE)


def test_it_writes_through_a_link_with_normal_permissions(tmp_path):
    (tmp_path / "link").symlink_to("real")
    (tmp_path / "normal").touch()
    assert write(tmp_path / "link", SOURCE).is_symlink()
    assert len({stat.S_IMODE((tmp_path / n).stat().st_mode) for n in ("real", "normal")}) == 1


@pytest.mark.parametrize("compress", [False, True])
def test_equal_images_are_stored_once_and_the_bytes_are_reproducible(tmp_path, compress):
    data = os.urandom(10_000)
    images = [(machine_code(f"gfx{n}"), data) for n in range(5)]
    a, b = (
        write(tmp_path / n, *images, compress=compress, signing_key=samples.SIGNING_KEY)
        for n in "ab"
    )
    assert a.read_bytes() == b.read_bytes()
    assert 10_000 < a.stat().st_size < 12_000


def test_compression_comes_before_encryption_and_no_nonce_repeats(tmp_path):
    image = SOURCE, b"secret " * 1000
    a, b = (write(tmp_path / n, image, compress=True, key=samples.KEY).read_bytes() for n in "ab")
    assert a != b and b"secret" not in a and samples.KEY not in a
    (stored,) = Bundle.open(a).program().images
    assert (stored.compressed, stored.encrypted, stored.size) == (True, True, 7000)
    assert stored.stored_size < 200
