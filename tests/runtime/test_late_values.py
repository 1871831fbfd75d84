"""Both loaders write the same bytes for a late value, and refuse the same mistakes."""

import math
import random
import struct
from dataclasses import replace
from pathlib import Path

import pytest

from clkiln.bundle.late import TYPES
from clkiln.bundle.model import Form, LateValue
from tests.bundle import samples
from tests.runtime import harness, vectors

RADEON = vectors.RADEON
MACHINE_CODE = vectors.gfx("gfx1100")


def write(folder, *values, image=MACHINE_CODE, **protection):
    """The fake driver hands the image back: sixteen digits for each value."""
    placed = [
        value if value.places else replace(value, places=((16 * number, Form.DIGITS),))
        for number, value in enumerate(values)
    ]
    late = replace(image, late_values=tuple(placed))
    samples.write(folder / "late.clbin", (late, b"?" * 16 * len(values)), **protection)
    return folder / "late.clbin"


def digits(type_, number):
    return struct.pack(f"<{TYPES[type_]}", number).ljust(8, b"\0")[::-1].hex()


def test_numbers_round_as_c_would(loader, tmp_path):
    chance = random.Random(1)
    reals = [0.0, -0.0, math.nan, -math.inf, 2.0**-25, 2.0**-24 * 1.5, 65519.9, 1 + 2**-11, 1e-45]
    reals += [chance.uniform(-2, 2) * 2.0 ** chance.randint(-27, 14) for _ in range(7)]
    edges = [("char", -128), ("uchar", 255), ("long", -(2**63)), ("ulong", 2**64 - 1), ("bool", 1)]
    edges += [("float", 16777217), ("double", -5), ("int", -1), ("double", 5e-324)]
    for given in ([("half", x) for x in reals], [("float", x) for x in reals], edges):
        bundle = write(tmp_path, *(LateValue(f"V{n}", one[0]) for n, one in enumerate(given)))
        outcome = loader.load(bundle, RADEON, **{f"V{n}": one[1] for n, one in enumerate(given)})
        assert outcome.results == ["".join(digits(*one) for one in given)]


@pytest.mark.parametrize(
    ("type_", "values", "message"),
    [
        ("int", {}, "needs the late value 'W', an int"),
        ("int", {"W": 1, "X": 2}, "has no late value 'X'; its late values are W"),
        ("char", {"W": 128}, "'W' is a char, which 128 does not fit"),
        ("uint", {"W": -1}, "'W' is a uint, which -1 does not fit"),
        ("int", {"W": 1.5}, "'W' is an int, which 1.5 does not fit"),
        ("bool", {"W": 2}, "'W' is a bool, which 2 does not fit"),
        ("half", {"W": 65520}, "'W' is a half, which 65520 does not fit"),
        ("float", {"W": 1e39}, "'W' is a float, which 1e+39 does not fit"),
        ("quad", {"W": 1}, "it needs a newer loader"),
    ],
)
def test_a_mistake_is_named(loader, tmp_path, type_, values, message):
    outcome = loader.load(write(tmp_path, LateValue("W", type_)), RADEON, **values)
    assert outcome.error
    assert message in outcome.text


@pytest.mark.parametrize("place", [(1, Form.DIGITS), (9, Form.BYTES), (2**32 - 4, Form.BYTES)])
def test_no_place_lies_outside_the_image(loader, tmp_path, place):
    outcome = loader.load(write(tmp_path, LateValue("W", "int", b"", (place,))), RADEON, W=1)
    assert "lies outside its image" in outcome.text


def test_a_protected_bundle_takes_a_default(loader, tmp_path):
    protection = {"compress": True, "key": samples.KEY, "signing_key": samples.SIGNING_KEY}
    bundle = write(tmp_path, LateValue("W", "int", b"\7" + bytes(7)), **protection)
    keys = {"key": samples.KEY.hex(), "public_key": samples.PUBLIC_KEY.hex()}
    assert loader.load(bundle, RADEON, **keys).results == [digits("int", 7)]


def test_the_shared_cache_keeps_values_apart(tmp_path):
    bundle = write(tmp_path, LateValue("W", "int"), image=samples.SOURCE)
    python, c = (harness.Loader(language, tmp_path) for language in harness.LANGUAGES)
    loads = [one.load(bundle, RADEON, W=w) for one, w in ((python, 1), (c, 2), (c, 1), (python, 2))]
    assert [one.compiled for one in loads] == [True, True, False, False]
    assert loads[0].results == loads[2].results != loads[1].results == loads[3].results


def test_the_first_bundle_with_late_values_still_loads(loader):
    bundle = Path(__file__).with_name("late1.clbin")
    assert loader.load(bundle, env=harness.system_pocl(), run="k", WIDTH=10).results == [15]
