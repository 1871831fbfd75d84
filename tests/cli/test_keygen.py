import stat

import pytest
from click.testing import CliRunner

from clkiln.bundle import keys
from clkiln.bundle.errors import Error
from clkiln.cli import main


def keygen(*arguments):
    return (
        CliRunner()
        .invoke(main.cli, ["keygen", *map(str, arguments)], catch_exceptions=False)
        .output
    )


def test_each_key_is_new_private_and_never_shown(tmp_path):
    output = keygen(tmp_path / "a")
    keygen(tmp_path / "b")
    key = keys.read_key(tmp_path / "a")
    assert key != keys.read_key(tmp_path / "b")
    assert stat.S_IMODE((tmp_path / "a").stat().st_mode) == 0o600
    assert keys.key_id(key).hex() in output and key.hex() not in output


def test_a_signing_pair(tmp_path):
    keygen("--sign", tmp_path / "sign.key")
    secret = keys.read_signing_key(tmp_path / "sign.key")
    assert keys.as_key(tmp_path / "sign.key.pub", keys.PUBLIC) == keys.public_key(secret)
    assert stat.S_IMODE((tmp_path / "sign.key").stat().st_mode) == 0o600


@pytest.mark.parametrize("existing", ["key", "key.pub"])
def test_no_file_is_replaced_and_no_half_pair_is_left(tmp_path, existing):
    (tmp_path / existing).write_text("precious")
    with pytest.raises(Error, match=f"cannot write .*{existing}: File exists"):
        keygen("--sign", tmp_path / "key")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]
