"""Third-party kernels, fetched from Debian's packages into the user's cache folder.

`python -m conformance.corpus` fetches them all and prints where they are.
"""

import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from clkiln.bundle.errors import Error

# Which words of the digest each of hashcat's modes compares first, and the digest's length.
_HASHCAT_DIGESTS = {
    "m00000": ((0, 3, 2, 1), 4),  # MD5
    "m00100": ((3, 4, 2, 1), 5),  # SHA-1
    "m01400": ((3, 7, 2, 6), 8),  # SHA-256
}


@dataclass(frozen=True)
class Source:
    """One program, and the options that its own project builds it with."""

    name: str
    path: Path
    options: tuple[str, ...] = ()


def cache_folder() -> Path:
    import platformdirs  # the `run` steps import this module on machines that lack it

    return platformdirs.user_cache_path("clkiln-corpus", ensure_exists=True)


def fetch(package: str, *folders: str) -> list[Path]:
    """Unpack a Debian package once, keeping only the folders that match these patterns."""
    home = cache_folder() / package
    if not home.exists():
        with tempfile.TemporaryDirectory(dir=home.parent) as name:
            scratch = Path(name)
            call(["apt-get", "download", package], scratch)
            call(["dpkg", "-x", next(scratch.glob("*.deb")).name, "all"], scratch)
            (scratch / "kept").mkdir()
            for index, pattern in enumerate(folders):
                next((scratch / "all").glob(pattern)).rename(scratch / "kept" / str(index))
            try:
                (scratch / "kept").rename(home)
            except OSError:
                if not home.exists():  # otherwise another process was quicker
                    raise
    return [home / str(index) for index in range(len(folders))]


def call(command: list[str], folder: Path) -> str:
    try:
        return subprocess.check_output(command, cwd=folder, stderr=subprocess.PIPE, text=True)
    except FileNotFoundError:
        raise Error(f"fetching test data needs Debian's {command[0]}") from None
    except subprocess.CalledProcessError as error:
        raise Error(f"`{' '.join(command)}` failed: {error.stderr.strip()}") from None


def darktable() -> list[Source]:
    """The programs that darktable loads, named by their stems."""
    (folder,) = fetch("darktable", "usr/share/darktable/kernels")
    lines = (folder / "programs.conf").read_text().splitlines()
    paths = sorted(folder / line.split()[0] for line in lines if line[:1].isalnum())
    options = ("-w", "-cl-fast-relaxed-math", f"-I{folder}")
    return [Source(path.stem, path, options) for path in paths]


def hashcat() -> list[Source]:
    """hashcat's MD5, SHA-1 and SHA-256 programs: three attack modes, optimised and pure."""
    (folder,) = fetch("hashcat-data", "usr/share/hashcat/OpenCL")
    sources = []
    for mode, (words, length) in _HASHCAT_DIGESTS.items():
        options = (
            "-DKERNEL_STATIC",
            f"-DINCLUDE_PATH={folder}",
            "-DXM2S(x)=#x",
            "-DM2S(x)=XM2S(x)",
            "-DVECT_SIZE=1",
            *(f"-DDGST_R{index}={word}" for index, word in enumerate(words)),
            f"-DDGST_ELEM={length}",
        )
        sources += [Source(path.stem, path, options) for path in sorted(folder.glob(f"{mode}_*"))]
    return sources


def piglit() -> list[Source]:
    """piglit's files that run kernels. Each one's options are in its own test block."""
    folders = fetch(
        "piglit",
        "usr/lib/*/piglit/tests/cl/program/execute",
        "usr/lib/*/piglit/generated_tests/cl",
    )
    return [
        Source(f"{label}/{path.relative_to(folder)}", path)
        for label, folder in zip(("execute", "generated"), folders, strict=True)
        for path in sorted(folder.rglob("*.cl"))
    ]


if __name__ == "__main__":
    for collection in (darktable, hashcat, piglit):
        found = collection()
        print(f"{collection.__name__}: {len(found)} files, such as {found[0].path}")
