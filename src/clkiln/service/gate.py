"""What every request passes through: the size limit on its way in, and the log on its way out."""

import json
import re
import time
from collections.abc import Mapping
from typing import TextIO

from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from clkiln.service.times import time_text

MAX_HEAD_SIZE = 8 << 10  # of the address and headers; no route takes a body

_SECRET = re.compile(r"[0-9a-fA-F]{64,}")  # a token or key that a client put into the path
_LONGEST_LOGGED = 200


class Refusal(Exception):
    def __init__(
        self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        self.status, self.code, self.message, self.headers = status, code, message, headers

    def response(self, scope: Scope) -> Response:
        scope["refusal"] = self.code
        body = {"error": self.code, "message": self.message}
        return JSONResponse(body, self.status, self.headers)


class Gate:
    def __init__(self, app: ASGIApp, log: TextIO) -> None:
        self._app, self._log = app, log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        status = size = 0

        async def watched_send(message: Message) -> None:
            nonlocal status, size
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"cache-control", b"no-store")]
            size += len(message.get("body", b""))
            await send(message)

        refusal = _too_large(scope)
        try:
            await (refusal.response(scope) if refusal else self._app)(scope, receive, watched_send)
        finally:
            self._write(scope, status, size)

    def _write(self, scope: Scope, status: int, size: int) -> None:
        entry = {
            "time": time_text(time.time()),
            "client": (scope.get("client") or [None])[0],
            "token": scope.get("token"),
            "method": scope["method"][:_LONGEST_LOGGED],
            "path": _SECRET.sub("...", scope["path"])[:_LONGEST_LOGGED],
            "status": status,
            "bytes": size,
            "error": scope.get("fault") or scope.get("refusal"),
        }
        print(json.dumps(entry), file=self._log, flush=True)


def _too_large(scope: Scope) -> Refusal | None:
    headers, closing = dict(scope["headers"]), {"Connection": "close"}
    if b"transfer-encoding" in headers or headers.get(b"content-length", b"").strip(b"0"):
        return Refusal(413, "too-large", "a request has no body", closing)
    parts = [scope["raw_path"], scope["query_string"], *map(b"".join, scope["headers"])]
    if sum(map(len, parts)) > MAX_HEAD_SIZE:
        return Refusal(431, "too-large", f"a request has at most {MAX_HEAD_SIZE} bytes", closing)
    return None
