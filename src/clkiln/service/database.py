"""The licence database: one SQLite file, which the server and the administrator share."""

import hashlib
import io
import os
import re
import secrets
import shutil
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

from clkiln.bundle import keys
from clkiln.bundle.errors import Error
from clkiln.bundle.layout import MAX_IMAGE_SIZE
from clkiln.bundle.reader import Bundle

FORMAT = 1
MAX_BUNDLE_SIZE = 900 << 20  # SQLite stores up to a billion bytes in a row

_APPLICATION_ID = int.from_bytes(b"CLKL")
_TOKEN_PREFIX = "clkiln_"
_NAME = re.compile(r"\w[\w.+-]{0,99}")
_SCHEMA = (
    # Adding a bundle again makes a new row, and a row's id is never used twice.
    "CREATE TABLE bundles (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE,"
    " added INTEGER NOT NULL, data BLOB NOT NULL)",
    "CREATE TABLE keys (bundle TEXT, id BLOB, key BLOB NOT NULL, PRIMARY KEY (bundle, id))",
    "CREATE TABLE tokens (id TEXT PRIMARY KEY, hash BLOB NOT NULL UNIQUE, label TEXT NOT NULL,"
    " issued INTEGER NOT NULL, expires INTEGER NOT NULL, revoked INTEGER)",
    "CREATE TABLE grants (token TEXT, bundle TEXT, PRIMARY KEY (token, bundle))",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)


class DatabaseError(Error):
    """The database cannot be used, or refuses a change."""


@dataclass(frozen=True)
class TokenRecord:
    """What is stored of a token, which excludes its text. Times are Unix seconds."""

    id: str
    label: str
    issued: int
    expires: int
    revoked: int | None
    bundles: tuple[str, ...]

    @property
    def state(self) -> str:
        if self.revoked is not None:
            return "revoked"
        return "expired" if self.expires <= time.time() else "valid"


class StoredBundle(NamedTuple):
    id: int
    name: str
    added: int
    size: int


@contextmanager
def open_database(path: Path, *, create: bool = False) -> Iterator["Database"]:
    try:
        if not path.exists():
            if not create:
                raise DatabaseError(f"there is no database {path}; `clkiln serve add` starts one")
            path.touch(0o600)  # it holds keys, and SQLite gives its side files the same mode
        address = f"{path.absolute().as_uri()}?mode=rw"
        with closing(sqlite3.connect(address, 30, isolation_level=None, uri=True)) as connection:
            yield Database(connection, path, create=create)
    except sqlite3.Error as error:
        raise DatabaseError(f"cannot use the database {path}: {error}") from None
    except OSError as error:
        raise DatabaseError(f"cannot use {error.filename or path}: {error.strerror}") from None


class Database:
    def __init__(self, connection: sqlite3.Connection, path: Path, *, create: bool) -> None:
        self._connection = connection
        self._run = connection.execute
        self._run("PRAGMA synchronous = FULL")  # what a command has confirmed survives a power cut
        self._run("PRAGMA secure_delete = ON")
        if create and self._is_empty():
            self._run("PRAGMA journal_mode = WAL")  # so that clients never wait for a change
            with self._transaction():
                if self._is_empty():  # another process may have come first
                    for statement in _SCHEMA:
                        self._run(statement)
        if self._one("PRAGMA application_id") != _APPLICATION_ID:
            raise DatabaseError(f"{path} is not a licence database")
        if (version := self._one("PRAGMA user_version")) != FORMAT:
            raise DatabaseError(
                f"{path} has format {version}, and this clkiln reads format {FORMAT}"
            )

    def add_bundle(self, name: str, path: Path, given: Sequence[bytes], *, replace: bool) -> None:
        """Stores a bundle. A replaced one's tokens stay, as do its keys, for copies in use."""
        if not _NAME.fullmatch(name):
            raise DatabaseError(f"{name!r} cannot name a bundle; give --name letters and digits")
        with path.open("rb") as file, self._transaction():
            if (size := os.fstat(file.fileno()).st_size) > MAX_BUNDLE_SIZE:
                raise DatabaseError(f"{path} is over the limit of {MAX_BUNDLE_SIZE >> 20} MiB")
            if self.bundle(name) and not replace:
                raise DatabaseError(f"there is a bundle '{name}' already; --replace replaces it")
            self._store_keys(name, Bundle(file, str(path), MAX_IMAGE_SIZE), given)
            self._run("DELETE FROM bundles WHERE name = ?", (name,))
            insert = "INSERT INTO bundles VALUES (NULL, ?, ?, zeroblob(?)) RETURNING id"
            row = self._one(insert, name, int(time.time()), size)
            file.seek(0)
            with self._connection.blobopen("bundles", "data", row) as blob:
                shutil.copyfileobj(file, blob)

    def _store_keys(self, name: str, bundle: Bundle, given: Sequence[bytes]) -> None:
        bundle.check()
        images = [stored for program in bundle.programs for stored in program.images]
        needed = {stored.key_id for stored in images if stored.encrypted}
        for key in given:
            if (key_id := keys.key_id(key)) not in needed:
                raise DatabaseError(f"wrong key: nothing in {bundle.name} needs key {key_id.hex()}")
            self._run("INSERT OR IGNORE INTO keys VALUES (?, ?, ?)", (name, key_id, key))
        for key_id in sorted(needed):
            if not self.key(name, key_id):
                raise DatabaseError(f"{bundle.name} is encrypted: give key {key_id.hex()} (--key)")

    def remove_bundle(self, name: str) -> None:
        """Also removes its keys and grants, so no old token opens a later bundle of that name."""
        with self._transaction():
            self._require_bundles([name])
            self._run("DELETE FROM bundles WHERE name = ?", (name,))
            self._run("DELETE FROM keys WHERE bundle = ?", (name,))
            self._run("DELETE FROM grants WHERE bundle = ?", (name,))

    def issue(self, bundles: Sequence[str], expires: int, label: str) -> tuple[str, str]:
        """The new token's id, and its text, which is not kept."""
        token_id = secrets.token_hex(6)
        text = f"{_TOKEN_PREFIX}{token_id}_{secrets.token_hex(32)}"
        with self._transaction():
            self._require_bundles(bundles)
            row = token_id, _hash(text), _storable(label), int(time.time()), expires
            self._run("INSERT INTO tokens VALUES (?, ?, ?, ?, ?, NULL)", row)
            for name in dict.fromkeys(bundles):
                self._run("INSERT INTO grants VALUES (?, ?)", (token_id, name))
        return token_id, text

    def revoke(self, tokens: Sequence[str]) -> list[str]:
        """Takes ids or whole tokens, and revokes all or none. Returns the ids."""
        ids = [_storable(each).removeprefix(_TOKEN_PREFIX).partition("_")[0] for each in tokens]
        with self._transaction():
            for token_id in ids:
                update = "UPDATE tokens SET revoked = coalesce(revoked, ?) WHERE id = ?"
                if not self._run(update, (int(time.time()), token_id)).rowcount:
                    raise DatabaseError(f"no token has the id {token_id[:12]!r}")
        return ids

    def tokens(self) -> list[TokenRecord]:
        return self._tokens("TRUE")

    def token(self, text: str) -> TokenRecord | None:
        return next(iter(self._tokens("hash = ?", _hash(text))), None)

    def bundles(self) -> list[StoredBundle]:
        return self._bundles("TRUE")

    def bundle(self, name: str) -> StoredBundle | None:
        return next(iter(self._bundles("name = ?", _storable(name))), None)

    def key(self, bundle: str, key_id: bytes) -> bytes | None:
        query = "SELECT key FROM keys WHERE bundle = ? AND id = ?"
        return cast(bytes | None, self._one(query, bundle, key_id))

    @contextmanager
    def content(self, bundle: StoredBundle) -> Iterator[BinaryIO]:
        with self._connection.blobopen("bundles", "data", bundle.id, readonly=True) as blob:
            yield cast(BinaryIO, _BlobFile(blob))

    def _tokens(self, condition: str, *values: object) -> list[TokenRecord]:
        query = (
            "SELECT id, label, issued, expires, revoked,"
            " (SELECT group_concat(bundle, ' ') FROM grants WHERE token = id)"
            f" FROM tokens WHERE {condition} ORDER BY rowid"
        )
        return [
            TokenRecord(
                token_id, label, issued, expires, revoked, tuple(sorted((names or "").split()))
            )
            for token_id, label, issued, expires, revoked, names in self._run(query, values)
        ]

    def _bundles(self, condition: str, *values: object) -> list[StoredBundle]:
        query = f"SELECT id, name, added, length(data) FROM bundles WHERE {condition} ORDER BY name"
        return [StoredBundle(*row) for row in self._run(query, values)]

    def _require_bundles(self, names: Sequence[str]) -> None:
        for name in names:
            if not self.bundle(name):
                raise DatabaseError(f"there is no bundle {name!r}; see `clkiln serve list`")

    def _is_empty(self) -> bool:
        return not self._one("SELECT count(*) FROM sqlite_master")

    def _one(self, query: str, *values: object) -> Any:
        rows = self._run(query, values).fetchall()
        return rows[0][0] if rows else None

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._run("BEGIN IMMEDIATE")
        with self._connection:
            yield


class _BlobFile(io.RawIOBase):
    """A blob as a file. A blob's own `seek` does not return the position."""

    def __init__(self, blob: sqlite3.Blob) -> None:
        self._blob = blob

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._blob.seek(offset, whence)
        return self._blob.tell()

    def read(self, size: int = -1) -> bytes:
        return self._blob.read(size)


def _hash(token: str) -> bytes:
    """A token is 256 random bits, so a slow hash or a salt would add nothing."""
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()
