"""Listens on loopback until it is interrupted."""

import contextlib
import os
import socket
import threading
import webbrowser
from collections.abc import Callable

import uvicorn

from clkiln.bundle.errors import Error
from clkiln.studio.app import create_app
from clkiln.studio.launch import StudioLaunch
from clkiln.studio.stream import EventStream

_LOOPBACK = "127.0.0.1"
# A browser keeps the page's work by port, so the same ones are used whenever they are free.
_USUAL_PORTS = range(8754, 8764)


class _StudioServer(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        EventStream.end_all()  # uvicorn would wait for the running builds
        await super().shutdown(sockets)


def serve(
    launch: StudioLaunch, port: int | None, announce: Callable[[str], None], *, browser: bool
) -> None:
    app = create_app(launch)
    with _listen(port) as listener:
        origin = f"http://{_LOOPBACK}:{listener.getsockname()[1]}"
        announce(f"{origin}/{app.token}/")
        if browser:
            address = f"{origin}/{app.ticket}"
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            log_level="warning",
            timeout_graceful_shutdown=5,
        )
        _StudioServer(config).run([listener])


def _listen(port: int | None) -> socket.socket:
    if port is None:
        for usual in _USUAL_PORTS:
            with contextlib.suppress(OSError):
                return socket.create_server((_LOOPBACK, usual))
    try:
        return socket.create_server((_LOOPBACK, port or 0))
    except OSError as error:
        raise Error(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}") from None
