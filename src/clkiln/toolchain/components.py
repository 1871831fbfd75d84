"""The pinned components, each installed into a folder of its own on first need."""

import contextlib
import functools
import hashlib
import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from clkiln.toolchain import host
from clkiln.toolchain.errors import ToolchainError
from clkiln.toolchain.home import toolchain_folder
from clkiln.toolchain.process import Supervisor, python_command

_READY_MARK = ".complete"

_received: dict["Component", int] = {}


@dataclass(frozen=True)
class Package:
    file: str  # NAME-VERSION-BUILD.conda
    subdir: str
    sha256: str
    size: int
    noarch: str = ""


@dataclass(frozen=True)
class Component:
    name: str
    purpose: str
    packages: tuple[Package, ...]

    @functools.cached_property
    def identity(self) -> str:
        hashes = "".join(package.sha256 for package in self.packages)
        return f"{self.name}-{hashlib.sha256(hashes.encode()).hexdigest()[:8]}"

    @property
    def download_size(self) -> int:
        return sum(package.size for package in self.packages)

    @property
    def folder(self) -> Path:
        return toolchain_folder() / self.identity

    @property
    def installed(self) -> bool:
        return (self.folder / _READY_MARK).exists()

    def path(self, relative: str = "") -> Path:
        """A file of this component, which is installed first if need be."""
        self.install()
        return self.folder / relative

    def install(self, *, offline: bool = False, supervisor: Supervisor | None = None) -> None:
        host.require(x86_64=True)
        if self.installed:
            return
        if offline or os.environ.get("CLKILN_OFFLINE", "0") not in ("", "0"):
            raise ToolchainError(
                f"the {self.name} toolchain is not in {self.folder.parent}, and downloads are off; "
                f"run `clkiln toolchain install {self.name}` with a network or a mirror first"
            )
        import filelock

        try:
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(self.folder.parent / f"{self.identity}.lock"):
                if not self.installed:
                    self._download(supervisor or Supervisor())
        except OSError as error:
            raise ToolchainError(
                f"cannot install the {self.name} toolchain into {self.folder.parent}: "
                f"{error.strerror}; set CLKILN_HOME to another folder"
            ) from error

    def _download(self, supervisor: Supervisor) -> None:
        # Packages get their folder's path written into them, so they cannot be installed aside
        # and renamed. The mark is what tells a whole install from an interrupted one.
        shutil.rmtree(self.folder, ignore_errors=True)
        request = {
            "title": f"Installing {self.name} ({self.download_size >> 20} MiB)",
            "folder": str(self.folder),
            "packages": [vars(package) for package in self.packages],
        }
        command = python_command("clkiln.toolchain.download")
        with supervisor.spawn(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
            complaint = self._follow(child, json.dumps(request).encode())
        if child.returncode:
            raise ToolchainError(
                f"cannot download the {self.name} toolchain: {complaint.decode().strip()}\n"
                "Behind a firewall, set HTTPS_PROXY, or CLKILN_CHANNEL to a conda-forge mirror."
            )
        (self.folder / _READY_MARK).touch()

    def _follow(self, child: subprocess.Popen[bytes], request: bytes) -> bytes:
        """The child prints counts of bytes as they arrive, and then any complaint."""
        assert child.stdin and child.stdout
        complaint = b""
        _received[self] = 0
        try:
            with contextlib.suppress(BrokenPipeError), child.stdin:
                child.stdin.write(request)
            for line in child.stdout:
                if line.strip().isdigit():
                    _received[self] = int(line)
                else:
                    complaint += line
            child.wait()
        finally:
            del _received[self]
        return complaint


def downloads() -> dict[Component, int]:
    """The components that this process is installing now, with the bytes received of each."""
    return _received.copy()


def read_pins(path: Path) -> dict[str, Component]:
    return {
        name: Component(name, pins["purpose"], tuple(Package(**row) for row in pins["packages"]))
        for name, pins in json.loads(path.read_bytes()).items()
    }


COMPONENTS = read_pins(Path(__file__).with_name("pins.json"))
