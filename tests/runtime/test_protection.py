"""Damaged, compressed, encrypted and signed bundles, in both loaders."""

import pytest

from clkiln.bundle import combine, keys
from clkiln.bundle.reader import Bundle
from tests.bundle import samples
from tests.bundle.samples import SOURCE, Editor, write
from tests.fake_driver.script import amd
from tests.runtime.harness import LANGUAGES, Loader
from tests.runtime.vectors import RADEON, gfx

KEY = keys.format_key(samples.KEY, keys.ENCRYPTION)
PUBLIC_KEY = keys.format_key(samples.PUBLIC_KEY, keys.PUBLIC)
KEY_ID, OTHER_KEY_ID = keys.key_id(samples.KEY).hex(), keys.key_id(samples.OTHER_KEY).hex()
IMAGES = gfx("gfx1100"), gfx("gfx1101"), SOURCE
ENCRYPTED, SIGNED = {"key": samples.KEY}, {"signing_key": samples.SIGNING_KEY}
EVERYTHING = {"compress": True, **ENCRYPTED, **SIGNED}
IMAGE = "the gfx1100 image of program 'app'"


def refusal(loader, path, **settings):
    outcome = loader.load(path, RADEON, **settings)
    assert outcome.error and outcome.builds == []
    return outcome.text


@pytest.mark.parametrize("protection", [{"compress": True}, ENCRYPTED, SIGNED, EVERYTHING])
def test_the_driver_gets_the_plain_image(loader, tmp_path, protection):
    path = write(tmp_path / "a", *IMAGES, **protection)
    signed = {"public_key": PUBLIC_KEY} if "signing_key" in protection else {}
    assert loader.load(path, RADEON, key=KEY, **signed).results == ["<gfx1100>"]


def test_the_callback_is_asked_once_and_by_key_id(loader, tmp_path):
    path = write(tmp_path / "a", *IMAGES, **ENCRYPTED)
    outcome = loader.load(path, RADEON, amd("gfx1101"), amd("new"), key_by_id=KEY_ID + KEY)
    assert (outcome.targets, outcome.key_requests) == (["gfx1100", "gfx1101", "source"], 1)
    assert "is encrypted: it needs key" in refusal(loader, path, key_by_id=OTHER_KEY_ID + KEY)


def test_a_missing_key_and_a_wrong_key(loader, tmp_path):
    path = write(tmp_path / "a", *IMAGES, **ENCRYPTED)
    assert refusal(loader, path) == f"{IMAGE} is encrypted: it needs key {KEY_ID}"
    wrong = refusal(loader, path, key=samples.OTHER_KEY.hex())
    assert wrong == f"wrong key: {IMAGE} needs key {KEY_ID}, not {OTHER_KEY_ID}"


TAMPERING = [
    (ENCRYPTED, lambda e: e.flip_in_image(0, 60), "was altered after it was encrypted"),
    (ENCRYPTED, lambda e: e.flip_in_image(0, 40), "was altered after it was encrypted"),
    (ENCRYPTED, lambda e: e.put(e.image(0) + 24, "<I", 40), "was altered after it was encrypted"),
    (ENCRYPTED, lambda e: e.swap_images(0, 1), "was swapped: it was encrypted for another record"),
    (ENCRYPTED, lambda e: e.replace(b"app\0", b"apq\0"), "it was encrypted for another record"),
    (SIGNED, lambda e: e.flip_in_image(0, 1), f"{IMAGE} was altered after it was signed"),
    (SIGNED, lambda e: e.put(e.image(0) + 32, "<Q", 0), "was altered after it was signed"),
    (SIGNED, lambda e: e.swap_images(0, 1), "was swapped: it was signed for another record"),
    (SIGNED, lambda e: e.replace(b"code", b"CODE"), "a record that the signature does not cover"),
    (SIGNED, lambda e: e.replace(b"factor", b"FACTOR"), "has a signature that is not valid"),
    (SIGNED, lambda e: e.replace(samples.PUBLIC_KEY, bytes(32)), "is signed by another key"),
    (SIGNED, Editor.remove_signature, "program 'app' is not signed, and a signature is required"),
    (EVERYTHING, lambda e: e.swap_images(0, 1), "was swapped: it was signed for another record"),
    ({"compress": True}, lambda e: e.put(e.image(0) + 12, "<I", 5), "size that its record states"),
    ({"compress": True}, lambda e: e.flip_in_image(0, 0), "size that its record states"),
    ({}, lambda e: e.put(e.image(0) + 16, "<Q", 2**64 - 1), f"{IMAGE} lies outside it"),
    ({}, lambda e: e.put(e.image(0), "<I", 2**32 - 1), "a record is malformed"),
    ({}, lambda e: e.put(8, "<I", 2), "has format 2, and this clkiln reads format 1"),
]


@pytest.mark.parametrize(("protection", "edit", "message"), TAMPERING)
def test_an_edit_with_mended_checksums_has_its_own_message(
    loader, tmp_path, protection, edit, message
):
    path = edit(Editor(write(tmp_path / "a", *IMAGES, **protection))).save()
    signed = {"public_key": PUBLIC_KEY} if "signing_key" in protection else {}
    assert refusal(loader, path, key=KEY, **signed).endswith(message)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda e: e.flip_in_image(0, 3), f"is damaged: {IMAGE} fails its checksum"),
        (lambda e: e.put(e.image(2), "<I", 1), "is damaged: its index fails its checksum"),
        (lambda e: e.put(0, "<I", 0), "is not a clkiln bundle"),
        (lambda e: e.put(e.end + 12, "<I", 0), "it is truncated, or has bytes added at its end"),
    ],
)
def test_damage_is_an_error_and_not_a_reason_to_fall_back(loader, tmp_path, edit, message):
    path = edit(Editor(write(tmp_path / "a", *IMAGES))).save(fix_checksums=False)
    assert refusal(loader, path).endswith(message)


def test_damage_to_an_image_that_is_not_needed_does_no_harm(loader, tmp_path):
    path = Editor(write(tmp_path / "a", *IMAGES)).flip_in_image(1, 3).save(fix_checksums=False)
    assert loader.load(path, RADEON).targets == ["gfx1100"]


def test_files_that_are_not_bundles(loader, tmp_path):
    (tmp_path / "empty").touch()
    assert refusal(loader, tmp_path / "empty").endswith("empty is empty")
    assert refusal(loader, tmp_path / "no").endswith("no: No such file or directory")
    assert refusal(loader, tmp_path).startswith(f"cannot read {tmp_path}: ")


def test_the_size_limit_holds_before_decompressing(loader, tmp_path):
    path = write(tmp_path / "a", (IMAGES[0], b"x" * 5000), compress=True)
    message = refusal(loader, path, max_image_size=4999)
    assert message == f"{IMAGE} has 5000 bytes, over the limit of 4999"
    assert loader.load(path, RADEON, max_image_size=5000).results == ["x" * 5000]


@pytest.mark.parametrize("second", LANGUAGES)
def test_plaintext_never_reaches_the_cache(loader, tmp_path, second):
    path = write(tmp_path / "a", (SOURCE, b"trade secret"), **EVERYTHING)
    assert loader.load(path, RADEON, key=KEY).cached
    (entry,) = loader.cache_files
    assert b"secret" not in entry.read_bytes() and samples.KEY not in entry.read_bytes()
    again = Loader(second, tmp_path).load(path, RADEON, key=KEY)
    assert (again.compiled, again.results) == (False, ["compiled(trade secret||gfx1100)"])
    assert "it needs key" in refusal(loader, path)
    assert "another key" in refusal(loader, path, key=KEY, public_key="0" * 64)


def test_encrypted_source_is_not_quoted_in_an_error(loader, tmp_path):
    path = write(tmp_path / "a", (SOURCE, b"trade secret"), **ENCRYPTED)
    outcome = loader.load(path, RADEON.failing("build", "secret", -11), key=KEY)
    assert outcome.text.endswith("source: clBuildProgram failed with error -11")


@pytest.mark.parametrize(
    ("protection", "settings"), [(ENCRYPTED, {"key": KEY}), (SIGNED, {"public_key": PUBLIC_KEY})]
)
def test_the_environment_adds_no_options_to_a_protected_image(
    loader, tmp_path, protection, settings
):
    path, env = write(tmp_path / "a", SOURCE, **protection), {"CLKILN_BUILD_OPTIONS": "-save-temps"}
    assert loader.load(path, RADEON, env=env, **settings).builds == [("gfx1100", "source", "")]


def test_merged_and_cut_bundles_stay_signed_and_encrypted(loader, tmp_path):
    parts = [write(tmp_path / str(n), image, **EVERYTHING) for n, image in enumerate(IMAGES)]
    with Bundle.open(parts[0]) as a, Bundle.open(parts[1]) as b, Bundle.open(parts[2]) as c:
        combine.merge([c, b, a], tmp_path / "all")
    with Bundle.open(tmp_path / "all") as whole:
        (tmp_path / "cut").write_bytes(combine.cut(whole, lambda s: s.image.target == "gfx1101"))
    settings = {"key": KEY, "public_key": PUBLIC_KEY}
    outcome = loader.load(tmp_path / "all", RADEON, amd("gfx1101"), amd("new"), **settings)
    assert outcome.targets == ["gfx1100", "gfx1101", "source"]
    assert loader.load(tmp_path / "cut", amd("gfx1101"), **settings).results == ["<gfx1101>"]
    assert "no image" in refusal(loader, tmp_path / "cut", **settings)
