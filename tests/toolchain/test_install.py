"""Installs a tiny package from a channel on loopback."""

import functools
import hashlib
import http.server
import io
import json
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from clkiln.toolchain.components import Component, Package
from clkiln.toolchain.errors import ToolchainError

FILE = "tiny-1-0.tar.bz2"


def conda_package():
    index = {"name": "tiny", "version": "1", "build": "0", "build_number": 0, "subdir": "linux-64"}
    paths = {"paths": [{"_path": "share/tiny", "path_type": "hardlink"}], "paths_version": 1}
    members = {"info/index.json": index, "info/paths.json": paths, "share/tiny": "content"}
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:bz2") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data := json.dumps(content).encode())
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    (served := tmp_path / "mirror" / "linux-64").mkdir(parents=True)
    (served / FILE).write_bytes(data := conda_package())
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("CLKILN_CHANNEL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("CLKILN_TOOLCHAIN", str(tmp_path / "toolchain"))
        package = Package(FILE, "linux-64", hashlib.sha256(data).hexdigest(), len(data))
        yield Component("tiny", "", (package,))
        server.shutdown()


def test_builds_that_start_at_once_all_get_it(tiny):
    with ThreadPoolExecutor(3) as pool:
        found = pool.map(lambda _: (tiny.install() / "share/tiny").read_text(), range(3))
        assert list(found) == ['"content"'] * 3


def test_an_interrupted_install_starts_again(tiny):
    (tiny.folder / "share").mkdir(parents=True)
    (tiny.folder / "share" / "tiny").write_text("cont")
    assert (tiny.install() / "share/tiny").read_text() == '"content"'


@pytest.mark.parametrize("fault", [{"sha256": "0" * 64}, {"file": "gone-1-0.tar.bz2"}])
def test_a_failed_download_installs_nothing(tiny, fault):
    broken = replace(tiny, packages=(tiny.packages[0]._replace(**fault),))
    with pytest.raises(ToolchainError, match="cannot download the tiny toolchain"):
        broken.install()
    assert not broken.installed


def test_offline_refuses_to_download_and_keeps_the_output(cli, tmp_path):
    (tmp_path / "k.cl").write_text("kernel void k(void) {}")
    (tmp_path / "k.clbin").write_text("previous")
    empty = {"CLKILN_TOOLCHAIN": str(tmp_path / "toolchain")}
    result = cli("build", "k.cl", "-t", "spirv", "--offline", env=empty, status=1)
    assert "clkiln toolchain install llvm19" in result.stderr
    assert (tmp_path / "k.clbin").read_text() == "previous"
