import pytest

import clkiln
from tests.compiler.kernels import writing

PROJECT = 'sources = "k.cl"\ntargets = "spirv"\noptions = "-Werror -DV=1"\n'
FOR_TARGET = '[target.spirv]\noptions = "-DV=11"\n'
VARIANTS = "variants = {V = [2, 4]}\n"


def test_the_later_place_has_the_last_word(files, first_value, monkeypatch):
    files({"k.cl": writing("V"), "a.toml": PROJECT + FOR_TARGET, "b.toml": PROJECT + VARIANTS})
    assert first_value(clkiln.build("b.toml"), variant="V=4") == 4
    assert first_value(clkiln.build("a.toml")) == 11
    assert first_value(clkiln.build("a.toml", options="-D V=22")) == 22
    monkeypatch.setenv("CLKILN_BUILD_OPTIONS", "-DV=33")
    assert first_value(clkiln.build("a.toml", options="-DV=22")) == 33


@pytest.mark.parametrize(
    ("table", "options", "variable"),
    [
        ("", "-DV=8", ""),
        ("", "-U V", ""),
        ("", "-DV(x)=1", ""),
        (FOR_TARGET, "", ""),
        ("", "", "-DV"),
    ],
)
def test_nothing_overrides_a_variant(files, monkeypatch, table, options, variable):
    files({"k.cl": writing("V"), "a.toml": PROJECT + VARIANTS + table})
    monkeypatch.setenv("CLKILN_BUILD_OPTIONS", variable)
    with pytest.raises(clkiln.BuildError, match="collides with the variants of k, which set V"):
        clkiln.build("a.toml", options=options)
