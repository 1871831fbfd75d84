"""The routes: the page's own files, and the few requests that it makes."""

import base64
import hashlib
import os
import secrets
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse, Response
from fastapi.staticfiles import StaticFiles

from clkiln import __version__
from clkiln.studio import bundles, targets, views
from clkiln.studio.guard import Guard
from clkiln.studio.launch import StudioLaunch
from clkiln.studio.stream import EventStream
from clkiln.studio.workspace import StudioProject

_LARGEST_REQUEST = 256 << 20


def create_app(launch: StudioLaunch) -> Guard:
    app = FastAPI(openapi_url=None)
    launch_id = secrets.token_bytes()

    @app.get("/api/start")
    def start() -> dict[str, Any]:
        return {
            "version": __version__,
            "targets": targets.describe_targets(),
            "sizeLimit": launch.settings.limits.source_size,
            "launch": _initial_files(launch, launch_id),
        }

    @app.post("/api/analyse")
    async def analyse(asked: views.Analysis) -> Response:
        return EventStream(partial(views.analyse, asked, launch))

    @app.post("/api/assembly")
    async def assembly(project: StudioProject) -> Response:
        return EventStream(partial(views.assembly, project, launch))

    @app.post("/api/precompile")
    async def precompile(order: bundles.Order) -> Response:
        return EventStream(partial(bundles.precompile, order, launch))

    @app.post("/api/inspect")
    async def inspect(name: str, request: Request) -> Response:
        return EventStream(partial(bundles.inspect, await request.body(), name, launch))

    @app.exception_handler(RequestValidationError)
    def refuse(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        return PlainTextResponse(f"{place}: {first['msg']}".encode(errors="replace"), 422)

    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return Guard(app, max(_LARGEST_REQUEST, 2 * launch.settings.limits.source_size))


def _initial_files(launch: StudioLaunch, launch_id: bytes) -> dict[str, Any]:
    """Reads the files at each load of the page, so that a reload shows what an editor saved."""
    files = launch.read_files()
    return {
        "name": _digest(*(os.fsencode(path) for path in launch.files.values())),
        "key": _digest(launch_id, *files.values()),
        "files": [{"name": name, "data": base64.b64encode(files[name])} for name in files],
        "options": launch.options,
        "targets": launch.targets,
    }


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]
