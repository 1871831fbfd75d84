import pytest

from clkiln.bundle import keys
from clkiln.bundle.errors import BundleError
from tests.bundle.samples import KEY

TEXT = keys.format_key(KEY, keys.ENCRYPTION)


@pytest.mark.parametrize(
    "content",
    [TEXT.encode(), f"\ufeff{TEXT.strip()}\r\n".encode(), KEY.hex().upper().encode(), KEY],
)
def test_a_key_file_as_people_save_it(tmp_path, content):
    (tmp_path / "key").write_bytes(content)
    assert keys.read_key(tmp_path / "key") == keys.as_key(content, keys.ENCRYPTION) == KEY


def test_a_key_from_the_environment(monkeypatch):
    monkeypatch.setenv("APP_KEY", TEXT)
    assert keys.read_key("env:APP_KEY") == KEY
    with pytest.raises(BundleError, match="APP_KEY holds the encryption key, but the signing key"):
        keys.read_signing_key("env:APP_KEY")
    monkeypatch.delenv("APP_KEY")
    with pytest.raises(BundleError, match="APP_KEY is not set"):
        keys.read_key("env:APP_KEY")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (TEXT, "not the key itself"),
        (KEY.hex(), "not the key itself"),
        (f"env:{TEXT}", "not the key itself"),
        (TEXT[:-5], "not the key itself"),
        (TEXT[:-5].encode(), "is not a key"),
        (TEXT[:32].encode(), "is not a key"),
        (KEY.hex()[:32].encode(), "is not a key"),
        ("missing.key", "cannot read the key file missing.key: No such file"),
        ("/dev/zero", "is not a key"),
    ],
)
def test_a_refusal_never_quotes_the_key(given, message):
    with pytest.raises(BundleError, match=message) as refusal:
        keys.as_key(given, keys.ENCRYPTION)
    assert KEY.hex()[:10] not in f"{refusal.value} {refusal.value.__cause__}"
