"""Administration, and the database as a stored format."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from clkiln.bundle import keys
from clkiln.bundle.errors import Error
from clkiln.bundle.reader import Bundle
from clkiln.cli.commands.serve import command
from clkiln.service.database import open_database
from clkiln.service.rate import RateLimit
from tests.bundle import samples
from tests.service.harness import Server

SAMPLE = Path(__file__).with_name("format1.db")
SAMPLE_TOKENS = {
    f"clkiln_{n * 12}_{n * 64}": state
    for n, state in zip("abc", ("valid", "expired", "revoked"), strict=True)
}


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples.write(tmp_path / "app.clbin", samples.SOURCE, key=samples.KEY)
    Path("app.key").write_bytes(samples.KEY)
    Path("other.key").write_bytes(samples.OTHER_KEY)
    server = Server(tmp_path)
    server.admin("add", "app.clbin", "--key", "app.key")
    return server


def test_a_database_of_format_1_still_opens(tmp_path):
    with open_database(Path(shutil.copy(SAMPLE, tmp_path))) as database:
        assert {text: database.token(text).state for text in SAMPLE_TOKENS} == SAMPLE_TOKENS
        assert [token.bundles for token in database.tokens()] == [("app",)] * 3
        key = database.key("app", keys.key_id(samples.KEY))
        with database.content(database.bundle("app")) as file:
            bundle = Bundle(file, "app", 100)
            assert bundle.read(bundle.program().images[0], key) == b"<source>"
        assert database.token(database.issue(["app"], 2**33, "")[1]).state == "valid"


@pytest.mark.parametrize(
    ("change", "message"),
    [("user_version = 2", "has format 2"), ("application_id = 0", "is not a licence database")],
)
def test_another_database_is_refused_and_left_alone(server, change, message):
    with closing(sqlite3.connect(server.database)) as connection:
        connection.execute(f"PRAGMA {change}")
    before = server.database.read_bytes()
    with pytest.raises(Error, match=message):
        server.admin("add", "app.clbin", "--name", "new", "--key", "app.key")
    assert server.database.read_bytes() == before


def test_issue_list_and_revoke(server):
    label = "Müller'); DROP TABLE tokens; \x1b[2J"
    issued = json.loads(
        server.admin("issue", "app", "--expires=2099-01-02", "--label", label, "--json")
    )
    assert issued["expires"] == "2099-01-02T00:00:00Z" and issued["id"] in issued["token"]
    assert "\x1b" not in server.admin("list") and issued["token"] not in server.admin("list")
    server.admin("revoke", issued["id"])
    listed = json.loads(server.admin("list", "--json"))
    (token,) = listed["tokens"]
    assert (token["state"], token["label"], token["bundles"]) == ("revoked", label, ["app"])
    assert listed["bundles"][0]["size"] == Path("app.clbin").stat().st_size


def test_a_removed_bundle_takes_its_grants_and_keys_along(server):
    token = server.issue("app")
    server.admin("remove", "app")
    assert samples.KEY not in server.database.read_bytes()
    server.admin("add", "app.clbin", "--key", "app.key")
    with open_database(server.database) as database:
        assert database.token(token).bundles == ()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("add app.clbin --key app.key", "--replace replaces it"),
        ("add app.clbin --name b", "is encrypted: give key"),
        ("add app.clbin --replace --key other.key", "wrong key"),
        ("add app.clbin --name a/b", "cannot name a bundle"),
        ("add app.key --name b", "is not a clkiln bundle"),
        ("add absent.clbin", "absent.clbin: No such file"),
        ("issue app absent --expires 1d", "there is no bundle 'absent'"),
        ("issue app --expires 2001-01-01", "in the past"),
        ("issue app --expires soon", "takes a date"),
        ("revoke 123", "no token has the id '123'"),
        ("remove absent", "there is no bundle"),
        ("list --db absent.db", "there is no database"),
        ("list --db app.clbin", "not a database"),
        ("--tls-cert app.key", "cannot use the certificate"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(server, words, message):
    before = server.admin("list", "--json")
    with pytest.raises((Error, click.UsageError), match=message):
        CliRunner().invoke(command, words, catch_exceptions=False, standalone_mode=False)
    assert server.admin("list", "--json") == before


def test_the_rate_limit_refills_evenly_and_only_to_its_size():
    now = 0
    limit = RateLimit(2, lambda: now)
    assert [limit.take("a") for _ in range(3)] + [limit.take("b")] == [0, 0, 30, 0]
    now = 30
    assert [limit.take("a") for _ in range(2)] == [0, 30]
    now = 6000
    assert [limit.take("a") for _ in range(3)] == [0, 0, 30]
