"""HTTP for the licence client. It follows no redirect, which could lead a token elsewhere."""

import base64
import http.client
import ipaddress
import json
import os
import ssl
import urllib.request
from collections.abc import Mapping
from urllib.parse import quote, unquote, urlsplit

from .errors import LicenceError

_REFUSAL_SIZE = 4096


class Address:
    def __init__(self, url: str, ca_file: str | os.PathLike[str] | None, timeout: float) -> None:
        try:
            parts = urlsplit(url)
            self.host, self._port = parts.hostname or "", parts.port
            usable = parts.scheme in ("http", "https") and self.host.encode("idna")
        except ValueError:
            usable = False
        if not usable or parts.username or parts.query or " " in url:
            raise LicenceError("a licence service's address is https://HOST[:PORT]", "bad-address")
        if parts.scheme == "http" and not is_loopback(self.host):
            message = f"plain HTTP would show the token and the key on the way to {self.host}"
            raise LicenceError(f"{message}; use https", "bad-address")
        self._prefix, self._timeout = quote(parts.path.rstrip("/"), "/%"), timeout
        try:
            secure = parts.scheme == "https"
            self._tls = ssl.create_default_context(cafile=ca_file) if secure else None
        except OSError as error:
            message = f"cannot read the certificates in {ca_file}: {error.strerror}"
            raise LicenceError(message, "bad-address") from None

    def connect(self, bundle: str, token: str) -> "Connection":
        path = f"{self._prefix}/v1/bundles/{quote(bundle, '')}"
        return Connection(self._open(), self.host, path, token)

    def _open(self) -> http.client.HTTPConnection:
        if self._tls is None:
            return http.client.HTTPConnection(self.host, self._port or 80, timeout=self._timeout)
        proxy = urllib.request.getproxies().get("https")
        if not proxy or is_loopback(self.host) or urllib.request.proxy_bypass(self.host):
            return self._open_tls(self.host, self._port or 443)
        via = urlsplit(proxy if "//" in proxy else f"//{proxy}")
        login = base64.b64encode(unquote(f"{via.username}:{via.password}").encode()).decode()
        headers = {"Proxy-Authorization": f"Basic {login}"} if via.username else {}
        connection = self._open_tls(via.hostname or "", via.port or 80)
        connection.set_tunnel(self.host, self._port or 443, headers)
        return connection

    def _open_tls(self, host: str, port: int) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(host, port, timeout=self._timeout, context=self._tls)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Connection:
    """Stays open for the few requests of one load."""

    def __init__(self, link: http.client.HTTPConnection, host: str, path: str, token: str) -> None:
        self._link, self._host, self._path, self._token = link, host, path, token

    def close(self) -> None:
        self._link.close()

    def get(
        self, below: str, headers: Mapping[str, str], most: int
    ) -> tuple[bytes, dict[str, str]]:
        """The body, of at most `most` bytes, and the headers."""
        try:
            answer = self._ask(below, {"Authorization": f"Bearer {self._token}", **headers})
            if answer.status not in (200, 206):
                raise _refusal(answer)
            if (answer.length or 0) > most:
                raise LicenceError("the licence service sent more than was asked", "bad-answer")
            body = answer.read(most)
            if answer.length or answer.read(1):
                raise http.client.IncompleteRead(b"")
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "verify_message", "") or getattr(error, "strerror", "") or error
            message = f"cannot reach the licence service at {self._host}: {cause}"
            raise LicenceError(message, "unreachable") from None
        return body, {name.lower(): value for name, value in answer.getheaders()}

    def _ask(self, below: str, headers: Mapping[str, str]) -> http.client.HTTPResponse:
        reused = self._link.sock is not None
        try:
            self._link.request("GET", self._path + below, headers=headers)
            return self._link.getresponse()
        except (ConnectionError, ssl.SSLEOFError):
            if not reused:
                raise
            self._link.close()  # the server hung up while the driver was busy
            return self._ask(below, headers)


def _refusal(answer: http.client.HTTPResponse) -> LicenceError:
    try:
        said = json.loads(answer.read(_REFUSAL_SIZE))
        message = "".join(filter(str.isprintable, str(said["message"])))
        return LicenceError(f"the licence service refused: {message}", str(said["error"]))
    except (ValueError, KeyError, TypeError, RecursionError):
        return LicenceError(f"the licence service answered HTTP {answer.status}", "bad-answer")
