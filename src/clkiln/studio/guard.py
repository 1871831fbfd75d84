"""Who may talk to the server: the page that it served, in the browser of whoever started it."""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from clkiln.compiler.limits import size_text

# Any port, so that an SSH tunnel works. Any other name could be a rebound one.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_HEADERS = {
    # The editor writes its styles into the page.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    """Serves `app` under `/TOKEN/`. Unlike a cookie, a path is not sent to other local ports."""

    def __init__(self, app: ASGIApp, body_limit: int) -> None:
        self._app = app
        self._body_limit = body_limit
        self.token = secrets.token_hex(16)
        # Other users can read a browser's command line, so that gets a word which works once.
        self.ticket = secrets.token_hex(16)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self._own_answer(scope) or self._app
        await answer({**scope, "root_path": f"/{self.token}"}, receive, send_guarded)

    def _own_answer(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not _LOOPBACK_HOST.fullmatch(host):
            return _refusal("Studio answers only as 127.0.0.1 or localhost.")
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return _refusal("Studio answers only its own page.")
        word, slash, _ = scope["path"][1:].partition("/")
        if _same(word, self.ticket):
            self.ticket = secrets.token_hex(16)
            return RedirectResponse(f"/{self.token}/")
        if not _same(word, self.token):
            return _refusal("Open the address that `clkiln studio` printed. Each launch has one.")
        if not slash:
            return RedirectResponse(f"/{self.token}/")
        if "transfer-encoding" in headers:
            return PlainTextResponse("A request must state its length.", 411)
        if int(headers.get("content-length", 0)) > self._body_limit:
            return PlainTextResponse(f"Studio takes at most {size_text(self._body_limit)}.", 413)
        return None


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def _refusal(reason: str) -> Response:
    return PlainTextResponse(reason, 403)
