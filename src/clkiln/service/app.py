"""The routes. They only read: administration goes to the database, and never over the network."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from fastapi import Depends, FastAPI, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.exceptions import HTTPException

from clkiln.bundle import combine, keys
from clkiln.bundle.layout import MAX_IMAGE_SIZE
from clkiln.bundle.reader import Bundle, StoredImage
from clkiln.service.database import DatabaseError, StoredBundle, TokenRecord, open_database
from clkiln.service.gate import Refusal
from clkiln.service.rate import RateLimit
from clkiln.service.times import time_text

_BINARY = "application/octet-stream"
_CHUNK = 4 << 20
_MOST_CUT = 2 * MAX_IMAGE_SIZE  # a cut bundle is made in memory
_RANGE = re.compile(r"bytes=([0-9]{1,15})-([0-9]{0,15})")


def create_app(path: Path, per_minute: int) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    rate = RateLimit(per_minute)

    def admitted(request: Request, name: str) -> StoredBundle:
        scheme, _, text = request.headers.get("authorization", "").partition(" ")
        text = text.strip() if scheme.lower() == "bearer" else ""
        with open_database(path) as database:
            token, bundle = database.token(text), database.bundle(name)
        request.scope["token"] = token.id if token else None
        # Strangers count by address, so they cannot use up the share of a customer beside them.
        address = request.client.host if request.client else ""
        if seconds := rate.take(token.id if token else address):
            message = f"too many requests; try again in {seconds} s"
            raise Refusal(429, "rate-limit", message, {"Retry-After": str(seconds)})
        _check_token(token, bool(text))
        # Whether another's bundle exists is not told.
        if not (token and bundle and name in token.bundles):
            raise Refusal(403, "foreign-token", f"the token is not for the bundle {name!r}")
        return bundle

    Admitted = Annotated[StoredBundle, Depends(admitted)]

    @app.get("/v1/bundles/{name}/keys/{key_id}")
    def key(bundle: Admitted, key_id: str) -> Response:
        is_id = re.fullmatch("[0-9a-fA-F]{32}", key_id)
        with open_database(path) as database:
            found = database.key(bundle.name, bytes.fromhex(key_id)) if is_id else None
        if not found:
            raise Refusal(404, "no-key", f"the bundle {bundle.name!r} has no key with that id")
        return Response(keys.format_key(found, keys.ENCRYPTION), media_type="text/plain")

    @app.get("/v1/bundles/{name}")
    def content(
        request: Request,
        bundle: Admitted,
        program: Annotated[list[str] | None, Query()] = None,
        target: Annotated[list[str] | None, Query()] = None,
    ) -> Response:
        if program or target:
            return Response(_cut(path, bundle, program, target), media_type=_BINARY)
        return _stored(path, bundle, request)

    app.add_exception_handler(Refusal, _answer)
    app.add_exception_handler(HTTPException, _answer)
    app.add_exception_handler(DatabaseError, _answer)
    return app


def _answer(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = Refusal(error.status_code, "no-route", "there is no such route")
    elif not isinstance(error, Refusal):
        request.scope["fault"] = str(error)  # for the log alone
        error = Refusal(503, "unavailable", "the service cannot read its database")
    return error.response(request.scope)


def _check_token(token: TokenRecord | None, given: bool) -> None:
    if not given:
        code, message = "no-token", "a token is needed"
    elif token is None:
        code, message = "unknown-token", "the token is unknown here"
    elif token.state == "revoked":
        code, message = "revoked-token", "the token was revoked"
    elif token.state == "expired":
        code, message = "expired-token", f"the token expired at {time_text(token.expires)}"
    else:
        return
    raise Refusal(401, code, message, {"WWW-Authenticate": "Bearer"})


def _stored(path: Path, bundle: StoredBundle, request: Request) -> Response:
    version = f'"{bundle.id}-{bundle.added}"'
    if request.headers.get("if-match", "*") not in ("*", version):
        raise Refusal(412, "replaced", "the bundle was replaced meanwhile; load it again")
    start, stop, headers = 0, bundle.size, {"ETag": version, "Accept-Ranges": "bytes"}
    if wanted := _RANGE.fullmatch(request.headers.get("range", "")):
        start, stop = int(wanted[1]), min(int(wanted[2] or stop) + 1, stop)
        if start >= stop:
            raise Refusal(416, "bad-range", "the range lies outside the bundle")
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{bundle.size}"
    headers["Content-Length"] = str(stop - start)

    def chunks() -> Iterator[bytes]:
        # Opened for each, so that a slow client holds no connection to the database.
        for position in range(start, stop, _CHUNK):
            with open_database(path) as database, database.content(bundle) as file:
                file.seek(position)
                chunk = file.read(min(_CHUNK, stop - position))
            yield chunk

    return StreamingResponse(chunks(), 206 if wanted else 200, headers, _BINARY)


def _cut(
    path: Path, bundle: StoredBundle, programs: list[str] | None, targets: list[str] | None
) -> bytes:
    def keep(stored: StoredImage) -> bool:
        in_program = not programs or stored.program.name in programs
        return in_program and (not targets or stored.image.target in targets)

    with open_database(path) as database, database.content(bundle) as file:
        opened = Bundle(file, bundle.name, MAX_IMAGE_SIZE)
        kept = [stored for program in opened.programs for stored in filter(keep, program.images)]
        if not kept:
            raise Refusal(404, "no-image", f"the bundle {bundle.name!r} has no such image")
        if sum(stored.stored_size for stored in kept) > _MOST_CUT:
            raise Refusal(400, "too-large", "that is too much at once; name fewer images")
        return combine.cut(opened, keep)
