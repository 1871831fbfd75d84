"""Runs the service."""

import asyncio
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from clkiln.bundle.errors import Error
from clkiln.bundle.files import naming_write_errors
from clkiln.overwrite import Output, refuse_overwrite
from clkiln.service.app import create_app
from clkiln.service.database import open_database
from clkiln.service.gate import MAX_HEAD_SIZE, Gate

_MOST_CONNECTIONS = 900  # under the usual limit of 1024 open files
_SECONDS_FOR_HEAD = 10


class _Protocol(H11Protocol):
    """Hangs up on a client that never finishes its request. Uvicorn would wait for ever."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._check_later()

    def _check_later(self) -> None:
        self.loop.call_later(_SECONDS_FOR_HEAD, self._check, self.cycle)

    def _check(self, earlier: object) -> None:
        if self.cycle is earlier and (earlier is None or self.cycle.response_complete):
            self.transport.close()
        elif not self.transport.is_closing():
            self._check_later()


def serve(
    database: Path,
    address: tuple[str, int],
    tls: tuple[Path | None, Path | None],
    per_minute: int,
    log: Path | None,
    on_ready: Callable[[str], None],
) -> None:
    """`tls` is a certificate and its key. `on_ready` is given the service's URL."""
    if log:
        files = [f"{database}{side}" for side in ("", "-wal", "-shm")]
        inputs = {"the database": files, "the certificate": tls[:1], "the TLS key": tls[1:]}
        refuse_overwrite([Output(log, "the log")], inputs)
    with ExitStack() as stack:
        # While one connection is open, those of requests need not set up and fold back the WAL.
        stack.enter_context(open_database(database))
        with naming_write_errors(log or ""):
            log_file = stack.enter_context(log.open("a")) if log else sys.stderr
        config = uvicorn.Config(
            Gate(create_app(database, per_minute), log_file),
            http=_Protocol,
            ws="none",
            lifespan="off",
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            h11_max_incomplete_event_size=2 * MAX_HEAD_SIZE,
            limit_concurrency=_MOST_CONNECTIONS,
            timeout_graceful_shutdown=5,
            ssl_certfile=tls[0],
            ssl_keyfile=tls[1],
        )
        try:
            config.load()
        except OSError as error:
            raise Error(f"cannot use the certificate {tls[0]} and its key: {error}") from None
        listener = stack.enter_context(_listen(*address))
        host = f"[{address[0]}]" if ":" in address[0] else address[0]
        on_ready(f"{'https' if tls[0] else 'http'}://{host}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise Error(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else 40 ms for each answer
    return listener
