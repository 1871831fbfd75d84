"""One server and one Chromium for all the tests, and a fresh page for each."""

import shutil

import pytest

from benchmarks.studio import running_chromium, running_studio
from tests.studio.user import User


@pytest.fixture(scope="package")
def disk(tmp_path_factory):
    """A folder that the server may include from, and a file beside it that it may not read."""
    root = tmp_path_factory.mktemp("disk")
    (root / "shared ü").mkdir()
    (root / "shared ü" / "gain.h").write_text("#define GAIN 3\n")
    (root / "outside.h").write_text("#error the_outside_text\n")
    return root


@pytest.fixture(scope="package")
def address(disk):
    with running_studio("-I", disk / "shared ü", "-t", "gfx1100") as (address, _):
        yield address


@pytest.fixture(scope="package")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    with running_chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens an address. A script error or a request to any other server fails the test."""
    context = browser.new_context(
        viewport={"width": 1366, "height": 1400}, permissions=["clipboard-read", "clipboard-write"]
    )
    faults = []

    def open_page(address):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: address in sent.url or faults.append(sent.url))
        return User(page, address)

    yield open_page
    context.close()
    assert not faults


@pytest.fixture
def user(visit, address):
    return visit(address)
