"""Installs conda packages. It runs in a child, since rattler's threads can crash Python's exit."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import rattler
from rattler.install import InstallerReporter
from rattler.networking import AuthenticationMiddleware, RetryMiddleware
from rattler.package import BuildString
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn


class _Reporter(InstallerReporter):
    def __init__(self, show: Callable[[int], None]) -> None:
        self._show = show
        self._received: dict[int, int] = {}

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._received[download_idx] = progress
        self._show(sum(self._received.values()))


def _record(package: dict[str, Any], channel: str) -> rattler.RepoDataRecord:
    stem = package["file"].removesuffix(".conda").removesuffix(".tar.bz2")
    name, version, build = stem.rsplit("-", 2)
    record = rattler.PackageRecord(
        name,
        version,
        BuildString(build),
        0,
        package["subdir"],
        noarch=package["noarch"] or None,
        sha256=bytes.fromhex(package["sha256"]),
        size=package["size"],
    )
    url = f"{channel.rstrip('/')}/{package['subdir']}/{package['file']}"
    return rattler.RepoDataRecord(record, package["file"], url, channel)


def download(name: str, packages: list[dict[str, Any]], folder: Path) -> None:
    """Prints the count of bytes received as it grows, for the parent."""
    channel = rattler.Channel(os.environ.get("CLKILN_CHANNEL") or "conda-forge").base_url
    total = sum(package["size"] for package in packages)
    title = f"Installing {name} ({total >> 20} MiB)"
    console = Console(stderr=True)
    if not console.is_terminal:
        console.print(title, highlight=False)
    columns = (TextColumn(title), BarColumn(), TaskProgressColumn())
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=total)

        def show(received: int) -> None:
            bar.update(task, completed=received)
            os.write(1, b"%d\n" % received)  # the bar redirects `print`

        installing = rattler.install(
            [_record(package, channel) for package in packages],
            folder,
            cache_dir=folder.parent / "packages",
            execute_link_scripts=False,
            show_progress=False,
            client=rattler.Client([AuthenticationMiddleware(), RetryMiddleware()]),
            reporter=_Reporter(show),  # type: ignore[abstract]
        )
        asyncio.run(installing)
        bar.update(task, completed=total)
