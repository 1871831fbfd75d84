import re
from pathlib import Path

import pytest

import clkiln
from clkiln.backends.radeon import terascale
from clkiln.bundle.reader import Bundle
from clkiln.compiler.errors import BuildError
from tests.fake_driver.script import amd
from tests.runtime.harness import Loader

SOURCE = """
__attribute__((noinline)) float twice(float x) { return x + x; }
kernel void k(global float *out) {
    local float shared[64];
    shared[get_local_id(0)] = native_sqrt(twice(out[get_global_id(0)]));
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = shared[63 - get_local_id(0)];
}
"""
needs_libclc = pytest.mark.skipif(
    not (terascale.LIBCLC / "juniper-r600--.bc").exists(), reason="needs libclc-22"
)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def build(targets, source=SOURCE, **settings):
    Path("k.cl").write_text(source)
    with Bundle.open(clkiln.build("k.cl", targets=targets, **settings)) as bundle:
        return {s.image.target: (s.image.kind, bundle.read(s)) for s in bundle.program().images}


@pytest.mark.parametrize(
    ("product", "target", "instructions"),
    [
        pytest.param("HD 5750", "juniper", "GROUP_BARRIER LDS_WRITE", marks=needs_libclc),
        pytest.param("Radeon HD 6870", "barts", "GROUP_BARRIER MEM_RAT", marks=needs_libclc),
        ("HD 7700", "gfx601", "s_barrier v_sqrt_f32 buffer_store_dword"),
        ("R9 290X", "gfx702", "s_barrier flat_store_dword"),
    ],
)
def test_a_listing_is_text_that_no_loader_takes(product, target, instructions, tmp_path):
    kind, text = build(product)[target]
    assert kind == "listing"
    assert all(name.encode() in text for name in instructions.split())
    outcome = Loader("python", tmp_path).load(tmp_path / "k.clbin", amd(target))
    assert "this is a listing, which no driver loads" in outcome.text
    assert outcome.builds == []


def test_gcn_3_and_4_get_code_objects(tmp_path):
    kind, image = build("RX 580")["gfx803"]
    assert (kind, image[:4]) == ("code-object", b"\x7fELF")
    assert Loader("python", tmp_path).load(tmp_path / "k.clbin", amd("gfx803")).targets == [
        "gfx803"
    ]


def test_listings_are_marked_and_in_no_group(cli):
    rows = [line for line in cli("targets").stdout.splitlines() if re.match("gfx[67]|barts", line)]
    assert len(rows) > 5
    assert all("(listing only)" in row for row in rows)
    assert "listing only" not in cli("targets", "all").stdout


def test_gcn_1_has_less_local_memory():
    large = SOURCE.replace("[64]", "[10000]")
    assert build("gfx702", large)
    with pytest.raises(BuildError, match="local memory"):
        build("gfx601", large)


@needs_libclc
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('printf("%d", *out);', r"k.cl:2:1: error: LLVM has no printf for TeraScale"),
        ("*out = f();", r"k.cl:2:8: error: undefined function or variable 'f'"),
        ("out[1] = atomic_inc(out);", "cannot generate TeraScale code for this: it has no instr"),
    ],
)
def test_what_terascale_cannot_do_is_named(body, message):
    with pytest.raises(BuildError, match=message):
        build("juniper", f"int f(void); kernel void k(global int *out) {{\n{body} }}")


def test_a_missing_libclc_names_its_package(monkeypatch, tmp_path):
    monkeypatch.setattr(terascale, "LIBCLC", tmp_path)
    with pytest.raises(BuildError, match="libclc-22"):
        build("barts", cache=False)
