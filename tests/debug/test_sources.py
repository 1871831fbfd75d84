from pathlib import Path

import pytest

from clkiln.debug.sources import Finder


@pytest.fixture
def finder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"a/blur/k.cl": b"int a;\n", "a/sharpen/k.cl": b"\xef\xbb\xbfint b;\r\nint c;\r\n"}
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True)
        Path(name).write_bytes(content)
    return Finder([Path.cwd()])


def test_the_closest_path_wins_and_a_tie_is_no_answer(finder):
    assert finder.by_path(Path("/gone/sharpen/k.cl")) == Path("a/sharpen/k.cl")
    assert finder.by_path(Path("k.cl")) is None


def test_text_is_matched_only_where_its_lines_agree(finder):
    assert finder.starting(b"int b;\nint c;\nint z;\0") == Path("a/sharpen/k.cl")
    assert finder.starting(b"#define N\nint b;\nint c;\n") is None
    assert finder.with_line(2, "int c;") == Path("a/sharpen/k.cl")
    assert finder.with_line(1, "int c;") is None
