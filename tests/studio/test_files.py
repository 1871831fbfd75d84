"""Opening files, and never losing them."""

import codecs

import pytest

from benchmarks.studio import running_studio
from tests.studio.user import SCALE

pytest.importorskip("playwright")

COMMENTED = "// größer\n" + SCALE


def test_work_survives_a_reload_and_a_new_browser_tab(user, visit, address):
    user.paste('#include "inc/step.h"\n' + SCALE.replace("77", "STEP"))
    user.press("New header")
    user.page.get_by_label("File name").fill("inc/step.h")
    user.page.keyboard.press("Enter")
    user.paste("#define STEP (BASE + 1)\n")
    user.page.get_by_label("Build options").fill("-DBASE=4659")
    user.page.reload()
    for returned in (user, visit(address)):
        returned.settle()
        assert returned.tabs() == ["saxpy.cl", "inc/step.h"]
        assert "0x1234" in returned.listing.inner_text()


def test_files_as_editors_save_them_open_as_the_same_text(user):
    saved = {
        "bom.cl": codecs.BOM_UTF8 + COMMENTED.replace("\n", "\r\n").encode(),
        "latin.cl": COMMENTED.encode("latin-1"),
        "wide.cl": COMMENTED.encode("utf-16"),
    }
    with user.page.expect_file_chooser() as chooser:
        user.press("Open")
    chooser.value.set_files(
        [{"name": name, "mimeType": "", "buffer": data} for name, data in saved.items()]
    )
    for name in saved:
        user.press(name, "tab")
        assert user.source() == COMMENTED
    user.settle()
    assert "latin.cl is not UTF-8" in user.page.get_by_role("log").inner_text()


def test_nothing_is_lost_to_a_drop_an_example_or_a_close(user):
    user.paste(SCALE)
    user.drop({"photo.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x05\0"})
    user.page.get_by_text("photo.png is neither text nor a .clbin").wait_for()
    user.press("Examples")
    user.press("Scaled vector sum", "menuitem")
    user.press("Undo")
    assert user.source() == SCALE

    user.press("Close saxpy.cl")
    assert user.tabs() == ["kernel.cl"]
    user.press("Undo")
    with user.page.expect_download() as started:
        user.page.keyboard.press("Control+s")
    assert started.value.path().read_text() == SCALE


def test_a_file_named_at_launch_opens_with_its_headers_and_options(visit, tmp_path):
    path = tmp_path / "my kernel.cl"
    path.write_text('#include "beside.h"\n' + SCALE.replace("77", "STEP"))
    (tmp_path / "beside.h").write_text("#define STEP (BASE + 1)\n")
    with running_studio(path, "-D", "BASE=4659", "-t", "RX 6800") as (address, _):
        user = visit(address)
        user.settle()
        assert user.tabs() == ["my kernel.cl"]
        assert "0x1234" in user.listing.inner_text()
        assert user.cell("gfx1030", "Registers").is_visible()

        user.paste(SCALE)
        user.page.reload()
        assert user.source() == SCALE and "STEP" in path.read_text()

        path.write_text(COMMENTED)
        user.page.reload()
        assert user.source() == COMMENTED
        user.press("Use the page's version")
        assert user.source() == SCALE
    user.paste(COMMENTED)
    assert "Studio has stopped" in user.page.locator(".failure").inner_text()
