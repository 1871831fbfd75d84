"""Unpacks a suite's packages, with all that they need, into the user's cache. It takes no root."""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from clkiln.bundle.errors import Error
from conformance.corpus import cache_folder, call

_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_LIBRARIES = "usr/lib/x86_64-linux-gnu"
_LINKERS = f"{_LIBRARIES}/ld-linux-x86-64.so.2", "lib/x86_64-linux-gnu/ld-linux-x86-64.so.2"
_INSTALLED_HEADER = re.compile(rb"/usr/lib/llvm-\d\d(/lib/clang/\d\d/include/opencl-c)")
_BASED_ON = {"experimental": "sid"}


@dataclass(frozen=True)
class Runtime:
    name: str
    suite: str
    packages: tuple[str, ...]  # the driver's first

    @property
    def folder(self) -> Path:
        return cache_folder() / "runtimes" / self.name

    @property
    def version(self) -> str:
        return (self.folder / "version").read_text()

    def install(self) -> Path:
        """Unpacks it once. Remove the folder to take what a moving suite holds now."""
        if not self.folder.exists():
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.folder.parent) as name:
                self._unpack(Path(name))
                try:
                    Path(name, "tree").rename(self.folder)
                except OSError:
                    if not self.folder.exists():  # otherwise another process was quicker
                        raise
        return self.folder

    @property
    def libraries(self) -> Path:
        return self.folder / _LIBRARIES

    def command(self, *words: str | Path) -> list[str]:
        """Starts a program of this machine's on the tree's C library, which the driver needs."""
        return [*self._loader(self.folder), *map(str, words)]

    def _loader(self, tree: Path) -> list[str]:
        linker = Path(next(name for name in _LINKERS if (tree / name).exists()))
        folders = [self.libraries, self.libraries / "intel-opencl", self.folder / linker.parent]
        return [str(self.folder / linker), "--library-path", os.pathsep.join(map(str, folders))]

    def environment(self) -> dict[str, str]:
        """Shows this driver alone, and puts its tools first."""
        return {
            **os.environ,
            "OCL_ICD_VENDORS": f"{self.folder}/vendors/",
            "PATH": f"{self.folder}/tools{os.pathsep}{os.environ['PATH']}",
        }

    def _unpack(self, scratch: Path) -> None:
        tree = scratch / "tree"
        for package in _download(self.suite, self.packages, scratch):
            call(["dpkg", "-x", str(package), str(tree)], scratch)
            if package.name.startswith(f"{self.packages[0]}_"):
                version = call(["dpkg-deb", "-f", str(package), "Version"], scratch)
                (tree / "version").write_text(version.strip())
        (tree / "vendors").mkdir()
        for icd in tree.glob("etc/OpenCL/vendors/*.icd"):
            (tree / "vendors" / icd.name).write_text(Path(icd.read_text().strip()).name)
        (tree / "tools").mkdir()
        for tool in (*tree.glob("usr/bin/ocloc*"), *tree.glob("usr/bin/iga64")):
            words = shlex.join([*self._loader(tree), str(self.folder / tool.relative_to(tree))])
            wrapper = tree / "tools" / tool.name.partition("-")[0]
            wrapper.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
            wrapper.chmod(0o755)
        _relocate_header(tree)
        shutil.rmtree(tree / "usr/share/doc")


def _relocate_header(tree: Path) -> None:
    """AMD's compiler opens a header by its installed path, which now leads to the current folder.

    The two paths must be of one length.
    """
    for library in {file.resolve() for file in tree.glob(f"{_LIBRARIES}/libamd_comgr.so*")}:
        library.write_bytes(_INSTALLED_HEADER.sub(rb"/proc/self/cwd/l\1", library.read_bytes()))
    for folder in tree.glob("usr/lib/llvm-*/lib/clang/*/include/opencl-c-base.h"):
        (tree / "l").symlink_to(folder.parents[4].relative_to(tree))


RUNTIMES = {
    runtime.name: runtime
    for runtime in (
        Runtime("rocm-stable", "trixie", ("rocm-opencl-icd", "libclang-common-17-dev")),
        Runtime("rocm-sid", "sid", ("rocm-opencl-icd",)),
        Runtime("rocm-experimental", "experimental", ("rocm-opencl-icd",)),
        Runtime("intel-oldstable", "bookworm", ("intel-opencl-icd", "libigc-tools")),
        Runtime("intel-sid", "sid", ("intel-opencl-icd", "intel-ocloc", "libigc-tools")),
    )
}


def _download(suite: str, packages: Sequence[str], scratch: Path) -> list[Path]:
    """apt gets its own lists, cache and status, and so takes nothing to be installed."""
    suites = filter(None, (suite, _BASED_ON.get(suite)))
    mirror = _mirror(scratch)
    lines = [f"deb [signed-by={_KEYRING}] {mirror} {name} main\n" for name in suites]
    (scratch / "sources.list").write_text("".join(lines))
    (scratch / "status").touch()
    for folder in ("lists/partial", "cache/archives/partial", "none"):
        (scratch / folder).mkdir(parents=True)
    places = {
        "Etc::SourceList": "sources.list",
        "Etc::SourceParts": "none",
        "Etc::PreferencesParts": "none",
        "State::Lists": "lists",
        "State::status": "status",
        "State::extended_states": "extended_states",
        "Cache": "cache",
    }
    apt = ["apt-get", "-qq", *(f"-oDir::{key}={scratch / name}" for key, name in places.items())]
    # The system's hooks would clean the system's cache.
    (scratch / "apt.conf").write_text("#clear APT::Update::Post-Invoke;\n")
    apt += [f"-c{scratch / 'apt.conf'}", "-oDebug::NoLocking=1"]
    call([*apt, "update", "--error-on=any"], scratch)
    call([*apt, "install", "-d", "--no-install-recommends", "-t", suite, *packages], scratch)
    return sorted(scratch.glob("cache/archives/*.deb"))


def _mirror(folder: Path) -> str:
    """Where the system takes Debian's main archive from."""
    command = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    if found := call(command, folder).split():
        return found[0]
    raise Error("fetching a runtime needs a Debian system on which `apt-get update` has run")
