"""The routes: the page's own files, and the few requests that it makes."""

import base64
import hashlib
import json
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
from clkiln.bundle.errors import Error
from clkiln.studio import bundles, targets, views
from clkiln.studio.guard import Guard
from clkiln.studio.launch import StudioLaunch
from clkiln.studio.stream import EventStream
from clkiln.studio.workspace import MAX_FILES, StudioProject

_LARGEST_REQUEST = 256 << 20


def create_app(launch: StudioLaunch) -> Guard:
    app = FastAPI(openapi_url=None)
    launch_id = secrets.token_hex(8)

    @app.get("/api/start")
    def start() -> Response:
        answer = {
            "version": __version__,
            "targets": targets.describe_targets(),
            "sizeLimit": launch.settings.limits.source_size,
            "launch": {**_describe(launch), "key": launch_id},
        }
        return Response(json.dumps(answer), media_type="application/json")

    @app.post("/api/files")
    def files(names: list[str]) -> list[bytes | None]:
        found = map(launch.read, names[:MAX_FILES])
        return [None if data is None else base64.b64encode(data) for data in found]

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


def _describe(launch: StudioLaunch) -> dict[str, Any]:
    """Reads the project at each load of the page, so that a reload shows what an editor saved."""
    programs, problem = [], ""
    try:
        programs = launch.programs()
    except Error as error:
        problem = str(error)
    named = [launch.project_file] if launch.project_file else map(launch.path_of, launch.files)
    shipped = [name for program in programs for name in program.targets]
    return {
        "name": hashlib.sha256(b"\0".join(map(os.fsencode, named))).hexdigest()[:16],
        "files": launch.files,
        "options": launch.options,
        "targets": launch.targets,
        "project": launch.project_file and launch.project_file.name,
        "projectTargets": targets.offered(shipped),
        "problem": problem,
        "programs": [
            {
                "name": one.name,
                "variant": one.variant,
                "files": list(map(launch.name_of, one.files)),
            }
            for one in programs
        ],
    }
