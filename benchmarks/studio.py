"""Time in a real browser from a keystroke in a small kernel until its listing shows the edit,
against `clkiln build --emit` of the same edit. Every edit is new, so no cache has it."""

import argparse
import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page

_CLKILN = (sys.executable, "-m", "clkiln")
_QUIET_BROWSER = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
_QUIET_FIREFOX = {
    "ui.prefersReducedMotion": 1,
    "browser.download.alwaysOpenPanel": False,  # it would take the focus from the page
    "browser.download.panel.shown": True,
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
}
_KERNEL = """kernel void scale(global int *values, uint count)
{
    size_t i = get_global_id(0);
    if (i < count)
        values[i] *= %d
        ;
}
"""
_EDITED_LINE = 5
_LISTINGS = {"gfx1100": ("ISA", "s"), "sm_89": ("SASS", "sass"), "spirv": ("SPIR-V", "spvasm")}
_GOAL_SECONDS = 1.0

# The page's own clock, so that driving it does not count. The listing is marked busy on a
# keystroke, and unmarked in the same update that shows the new text.
_STOPWATCH = """() => { window.measured = new Promise(resolve => {
    const listing = document.querySelector(".listing");
    let began;
    addEventListener("keydown", event => began = event.timeStamp, {capture: true, once: true});
    new MutationObserver(() => listing.ariaBusy === "false" &&
        requestAnimationFrame(() => resolve((performance.now() - began) / 1000))
    ).observe(listing, {attributeFilter: ["aria-busy"]});
})}"""


@contextlib.contextmanager
def running_studio(
    *arguments: object, environment: Mapping[str, str] | None = None, **popen: object
) -> Iterator[tuple[str, subprocess.Popen[str]]]:
    """The page's address, and the server's process."""
    command = [*_CLKILN, "studio", "--no-browser", "--port", "0", *map(str, arguments)]
    variables = {**os.environ, **(environment or {})}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=variables, **popen
    ) as server:
        try:
            yield server.stdout.readline().strip(), server
        finally:
            server.terminate()


@contextlib.contextmanager
def running_browser(name: str = "chromium", **settings: Any) -> Iterator["Browser"]:
    """The `chromium` or `firefox-esr` on PATH."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        settings["executable_path"] = shutil.which(name)
        if name == "chromium":
            browser = playwright.chromium.launch(args=_QUIET_BROWSER.split(), **settings)
        else:
            browser = playwright.firefox.launch(
                channel="moz-firefox", firefox_user_prefs=_QUIET_FIREFOX, **settings
            )
        with browser:
            yield browser


def _time_edit(page: "Page", factor: int) -> float:
    """Changes the factor's last digit, from a source that is built and on show."""
    before = _rest_at(page, factor - factor % 10)
    page.locator(".source .cm-line").nth(_EDITED_LINE - 1).click()
    page.keyboard.press("End")
    page.keyboard.press("Shift+ArrowLeft")
    page.evaluate(_STOPWATCH)
    page.keyboard.press(str(factor % 10))
    seconds = page.evaluate("window.measured")
    if _listing(page) == before:
        sys.exit("error: the listing did not follow the edit")
    return seconds


def _rest_at(page: "Page", factor: int) -> str:
    page.get_by_role("textbox", name="Source").press("Control+A")
    page.keyboard.insert_text(_KERNEL % factor)
    page.locator(".status.built").wait_for()
    return _listing(page)


def _listing(page: "Page") -> str:
    return page.get_by_role("textbox", name="Listing").inner_text()


def _time_command(folder: str, target: str, stage: str, factor: int) -> float:
    Path(folder, "scale.cl").write_text(_KERNEL % factor)
    command = [*_CLKILN, "build", "scale.cl", "-t", target, "--emit", stage, "--no-cache"]
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=7, help="for each listing")
    edits = parser.parse_args().edits
    if not shutil.which("chromium"):
        sys.exit("error: chromium is not on PATH")
    slowest = 0.0
    with (
        tempfile.TemporaryDirectory() as folder,
        running_studio(environment={"CLKILN_JOB_CACHE": f"{folder}/cache"}) as (address, _),
        running_browser() as browser,
    ):
        page = browser.new_page(viewport={"width": 1366, "height": 1600})
        page.set_default_timeout(300_000)
        page.goto(address)
        print(f"Seconds over {edits} edits, with the page's four default targets chosen")
        print(f"{'listing':16}{'median':>8}{'worst':>8}{'command':>9}{'ratio':>7}")
        for number, (target, (label, stage)) in enumerate(_LISTINGS.items(), 1):
            page.get_by_label("Target", exact=True).select_option(target)
            factors = [100_003 * number + 100 * edit for edit in range(edits)]
            times = [_time_edit(page, factor) for factor in factors]
            page.locator(".status.built").wait_for()
            command = statistics.median(_time_command(folder, target, stage, f) for f in factors)
            median = statistics.median(times)
            slowest = max(slowest, median)
            figures = f"{median:8.2f}{max(times):8.2f}{command:9.2f}{median / command:7.2f}"
            print(f"{f'{target} {label}':16}{figures}")
    print(f"Slowest median: {slowest:.2f} s (at most {_GOAL_SECONDS:g})")
    return int(slowest > _GOAL_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
