from contextlib import suppress
from io import BytesIO
from pathlib import Path
from struct import pack
from zlib import crc32

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clkiln.bundle import layout, records
from clkiln.bundle.errors import BundleError
from clkiln.bundle.model import (
    Argument,
    Comparison,
    Condition,
    Image,
    Kernel,
    Method,
    Scope,
    ValueType,
)
from clkiln.bundle.reader import Bundle
from tests.bundle import samples
from tests.bundle.samples import KERNELS, SOURCE, Editor, write
from tests.runtime.harness import LANGUAGES, Loader
from tests.runtime.vectors import RADEON, SPIRV, gfx

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
PROTECTED = {"compress": True, "key": samples.KEY, "signing_key": samples.SIGNING_KEY}
IMAGES = gfx("gfx1100"), SPIRV, SOURCE

names = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
u32 = st.integers(0, 2**32 - 1)


def tuples(item):
    return st.lists(item, max_size=3).map(tuple)


def conditions(value_type, value):
    choices = (
        st.just(value_type),
        st.sampled_from(Comparison),
        tuples(value),
        st.sampled_from(Scope),
    )
    return st.builds(Condition, u32, *choices)


any_condition = conditions(ValueType.STRING, names) | conditions(
    ValueType.UINT64, st.integers(0, 2**64 - 1)
)
images = st.builds(Image, names, names, u32, st.sampled_from(Method), tuples(any_condition), names)
sizes = st.none() | st.tuples(*[st.integers(1, 1024)] * 3)
kernels = st.builds(Kernel, names, tuples(st.builds(Argument, *[names] * 6, u32)), sizes)


def contents(data, **secrets):
    with Bundle.open(data) as bundle:
        return [
            (p.name, p.variant, p.kernels, [(s.image, bundle.read(s, **secrets)) for s in p.images])
            for p in bundle.programs
        ]


@settings(seeded, max_examples=40)
@given(
    names, names, tuples(kernels), tuples(st.tuples(images, st.binary(min_size=1))), st.booleans()
)
def test_what_is_written_is_read(name, variant, table, pairs, protect):
    output = write(
        BytesIO(), *pairs, name=name, variant=variant, kernels=table, **PROTECTED if protect else {}
    )
    in_order = sorted(pairs, key=lambda pair: pair[0].rank)
    assert contents(output.getvalue(), key=samples.KEY) == [(name, variant, table, in_order)]


def test_a_name_that_is_not_utf_8_survives():
    data = write(BytesIO(), SOURCE, name="caf\udce9").getvalue()
    assert Bundle.open(data).program("caf\udce9").name == "caf\udce9"


def test_every_truncation_is_refused():
    data = write(BytesIO(), *IMAGES).getvalue()
    for damaged in [*(data[:size] for size in range(1, len(data))), data + b"\n"]:
        with pytest.raises(BundleError, match="truncated"):
            Bundle.open(damaged)


@pytest.mark.parametrize("protection", [{}, PROTECTED])
def test_every_flipped_byte_but_padding_is_refused(protection):
    data = write(BytesIO(), *IMAGES, **protection).getvalue()
    secrets = {"key": samples.KEY, "public_key": samples.PUBLIC_KEY} if protection else {}
    right, harmless = contents(data, **secrets), []
    for at in range(len(data)):
        with suppress(BundleError):
            assert contents(data[:at] + bytes([data[at] ^ 16]) + data[at + 1 :], **secrets) == right
            harmless.append(data[at])
    assert set(harmless) == {0} and len(harmless) < 5 * layout.ALIGNMENT


@pytest.mark.parametrize("protection", [{}, {"compress": True}, PROTECTED])
@seeded
@given(data=st.data())
def test_edits_with_mended_checksums_raise_nothing_but_bundle_errors(
    tmp_path_factory, protection, data
):
    editor = Editor(write(tmp_path_factory.getbasetemp() / "edited", *IMAGES, **protection))
    secrets = {"key": samples.KEY, "public_key": samples.PUBLIC_KEY} if "key" in protection else {}
    right = contents(editor.path, **secrets)
    value = st.integers(0, 300) | u32
    for at, number in data.draw(
        st.lists(st.tuples(st.integers(0, editor.end), value), min_size=1, max_size=3)
    ):
        editor.put(at, "<I", number)
    with suppress(BundleError):
        found = contents(editor.save(), **secrets)
        if secrets:
            assert all(image in right[0][3] for program in found for image in program[3])


@pytest.mark.parametrize("language", LANGUAGES)
def test_records_that_have_grown_are_read(tmp_path, language):
    """A bundle made by hand from the specification, with bytes added wherever it allows them."""
    more, strings = b"new!", records.strings
    condition = pack("<4I", 0, 0x102B, 0, 0) + pack("<I", 1) + strings("gfx1100") + more
    description = (
        pack("<2I", 0, 0) + strings("t", "kind", "-w") + pack("<I", 1) + strings(condition) + more
    )
    argument = strings("a", "int", "value", "private", "none", "") + pack("<I", 4) + more
    table = (
        pack("<I", 1)
        + strings(strings("k") + pack("<4I", 0, 0, 0, 1) + strings(argument) + more)
        + more
    )
    index = (
        pack("<5I", 24, 1, 52, 1, 68) + more
        + pack("<4I QII QII", 0, 6, 0, 1, 16, len(table), crc32(table), 0, 0, 0) + more
        + pack("<4I QII 32s", 11, 6, 0, 4, 12, 4, crc32(b"code"), b"") + more
        + strings("p", "", description)
    )  # fmt: skip
    trailer = pack("<QI", 16 + len(table), crc32(index)) + b"NIBC"
    (path := tmp_path / "a").write_bytes(b"\x89CLBIN\r\n\1\0\0\0code" + table + index + trailer)
    assert contents(path)[0][2] == (
        Kernel("k", (Argument("a", "int", "value", "private", size=4),)),
    )
    outcome = Loader(language, tmp_path).load(path, RADEON)
    assert (outcome.results, outcome.builds) == (["code"], [("gfx1100", "binary", "-w")])


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_stored_bundle_of_format_1_still_loads(tmp_path, language):
    path = Path(__file__).with_name("format1.clbin")
    pairs = [(image, samples.content(image).encode()) for image in IMAGES]
    assert contents(path, key=samples.KEY) == [("app", "", KERNELS, pairs)]
    secrets = {"key": samples.KEY.hex(), "public_key": samples.PUBLIC_KEY.hex()}
    assert Loader(language, tmp_path).load(path, RADEON, **secrets).results == ["<gfx1100>"]
