"""What a person does in the page, and what they see there."""

import base64

PATIENCE_MS = 90_000

SCALE = """kernel void scale(global int *values)
{
    size_t secret_index = get_global_id(0);
    int tripled = values[secret_index] * 77;
    values[secret_index] = tripled ^ 0x5a5a;
}
"""

_DROP = """files => {
    const dataTransfer = new DataTransfer();
    for (const [name, data] of files)
        dataTransfer.items.add(new File([Uint8Array.from(atob(data), c => c.charCodeAt(0))], name));
    document.querySelector(".source .cm-content").dispatchEvent(
        new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


class User:
    def __init__(self, page, address):
        self.page = page
        page.set_default_timeout(PATIENCE_MS)
        page.goto(address)
        self.editor = page.get_by_role("textbox", name="Source")
        self.listing = page.get_by_role("textbox", name="Listing")
        self.dialog = page.get_by_role("dialog")
        self.editor.wait_for()

    def press(self, name, role="button"):
        self.page.get_by_role(role, name=name).click()

    def paste(self, text):
        self.page.evaluate("text => navigator.clipboard.writeText(text)", text)
        self.editor.press("Control+A")
        self.editor.press("Control+V")

    def copy(self, label):
        self.press(label)
        return self.page.evaluate("navigator.clipboard.readText()")

    def source(self):
        self.editor.press("Control+A")
        self.editor.press("Control+C")
        return self.page.evaluate("navigator.clipboard.readText()")

    def drop(self, files):
        encoded = [(name, base64.b64encode(data).decode()) for name, data in files.items()]
        self.page.evaluate(_DROP, encoded)

    def settle(self, outcome="built"):
        status = self.page.locator(".status:not(.running)")
        assert outcome in status.get_attribute("class"), self.problems()

    def problems(self):
        self.press("Problems", "tab")
        return self.page.locator(".lower .messages li").all_inner_texts()

    def choose(self, *searches):
        """In the open dialog, leaves just the first device that each search finds."""
        self.press("Clear")
        for words in searches:
            self.dialog.get_by_role("searchbox").fill(words)
            self.dialog.get_by_role("searchbox").press("Enter")

    def show_targets(self, *searches):
        self.press("Targets")
        self.choose(*searches)
        self.press("Done")

    def download(self, folder):
        with self.page.expect_download() as started:
            self.press("Build and download")
        path = folder / started.value.suggested_filename
        started.value.save_as(path)
        return path

    def line(self, text):
        return self.editor.locator(".cm-line", has_text=text)

    def lit(self, view):
        return view.locator(".cm-line.lit").all_inner_texts()

    def cell(self, target, column):
        return self.page.locator(f"tr[data-target={target}] [data-column={column}]")

    def tabs(self):
        return self.page.get_by_role("tablist", name="Files").get_by_role("tab").all_inner_texts()
