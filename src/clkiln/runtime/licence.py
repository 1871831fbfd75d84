"""The client of `clkiln serve`: a bundle's key, or only the images that a device needs."""

import io
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO, cast

from ..bundle import keys, late
from ..bundle.layout import MAX_IMAGE_SIZE
from ..bundle.reader import Bundle
from .errors import LicenceError
from .loader import LoadSettings, load_program

if TYPE_CHECKING:
    import pyopencl

    from .web import Connection

_TOKEN = re.compile(r"[\w.~+/=-]{1,512}", re.ASCII)
_KEY_FILE_SIZE = 1024


class Licence:
    """A token for one bundle of one service. Several threads may use it at once.

    `token` is the token's text, or `env:NAME`. `ca_file` names the only authorities to trust.
    """

    def __init__(
        self,
        url: str,
        bundle: str,
        token: str,
        *,
        ca_file: str | os.PathLike[str] | None = None,
        timeout: float = 30,
    ) -> None:
        from .web import Address  # most applications never need http and ssl

        if token.startswith("env:"):
            if token[4:] not in os.environ:
                raise LicenceError(f"the environment variable {token[4:]} is not set", "no-token")
            token = os.environ[token[4:]]
        self._token = token.removeprefix("\ufeff").strip()
        if not _TOKEN.fullmatch(self._token):
            raise LicenceError("that is not a token: `clkiln serve issue` makes one", "no-token")
        self._address, self._bundle = Address(url, ca_file, timeout), bundle

    def key(self, key_id: bytes) -> bytes:
        """A key callback: `load(context, path, key=licence.key)`."""
        with closing(self._connect()) as connection:
            return _fetch_key(connection, key_id)

    def load(
        self,
        context: "pyopencl.Context",
        *,
        program: str | None = None,
        variant: str | None = None,
        devices: "Sequence[pyopencl.Device] | None" = None,
        options: str | Sequence[str] = "",
        public_key: keys.Key | None = None,
        compile: bool = True,
        cache: bool | str | os.PathLike[str] = True,
        max_image_size: int = MAX_IMAGE_SIZE,
        values: late.Values | None = None,
    ) -> "pyopencl.Program":
        """As `load`, but fetches from the service, and only the images that are tried."""
        with closing(self._connect()) as connection:
            file = cast(BinaryIO, _RemoteFile(connection))
            opened = Bundle(file, f"the service's bundle '{self._bundle}'", max_image_size)
            key = partial(_fetch_key, connection)
            settings = LoadSettings(options, key, public_key, compile, cache, values=values or {})
            return load_program(
                context, opened.program(program, variant), settings, devices
            ).program

    def _connect(self) -> "Connection":
        return self._address.connect(self._bundle, self._token)


def _fetch_key(connection: "Connection", key_id: bytes) -> bytes:
    text, _ = connection.get(f"/keys/{key_id.hex()}", {}, _KEY_FILE_SIZE)
    return text


class _RemoteFile(io.RawIOBase):
    """A bundle read by HTTP ranges, so that the loader's own choice decides what is fetched."""

    def __init__(self, connection: "Connection") -> None:
        self._connection = connection
        self._position = self._size = 0
        self._same_version: Mapping[str, str] = {}

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = self._size + offset if whence == os.SEEK_END else offset
        return self._position

    def read(self, size: Any = -1) -> bytes:
        if not size:
            return b""
        wanted = f"bytes={self._position}-{self._position + size - 1}"
        data, headers = self._connection.get("", {"Range": wanted, **self._same_version}, size)
        stated = re.fullmatch(r"bytes (\d{1,15})-\d+/(\d{1,15})", headers.get("content-range", ""))
        if not stated or int(stated[1]) != self._position:
            raise LicenceError("the licence service did not send the range asked for", "bad-answer")
        self._size, self._same_version = int(stated[2]), {"If-Match": headers.get("etag", "*")}
        self._position += len(data)
        return data
