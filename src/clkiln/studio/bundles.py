"""Makes a bundle for the page to download, and describes one that was dropped on it."""

import base64
import io
import shlex
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from clkiln import api
from clkiln.analysis.audit.report import AuditReport, audit
from clkiln.bundle.reader import Bundle, StoredImage
from clkiln.compiler.kernels import signature
from clkiln.compiler.limits import size_text
from clkiln.studio.launch import StudioLaunch
from clkiln.studio.stream import RequestSession
from clkiln.studio.targets import abbreviate, is_il
from clkiln.studio.workspace import Strict, StudioProject, open_workspace
from clkiln.text import with_variant

_ITEMS_SHOWN = 8


class Order(Strict):
    project: StudioProject
    strip: bool = False
    il: bool = True
    compress: bool = False


def precompile(order: Order, launch: StudioLaunch, session: RequestSession) -> None:
    def tell(done: int, total: int, name: str) -> None:
        session.send({"type": "progress", "done": done, "total": total})

    with (
        open_workspace(order.project, launch) as workspace,
        tempfile.TemporaryDirectory(prefix="clkiln-studio-") as folder,
    ):
        targets = [name for name in order.project.targets if order.il or not is_il(name)]
        request = replace(
            workspace.request(targets),
            targets=tuple(abbreviate(targets or order.project.targets)),
            strip=order.strip,
            no_il=not order.il,
            compress=order.compress,
        )
        settings = replace(session.supervised(workspace.settings), on_progress=tell)
        build = api.resolve(request, settings)
        name = build.output.name
        report = api.run_build(replace(build, output=Path(folder, name)))
        data = report.output.read_bytes()
        stand_ins = {settings.reader.from_here(file) for file in request.files[1:]}
        sources = [file for file in report.compilation.files if file not in stand_ins]
        with Bundle.open(data, max_image_size=settings.limits.image_size) as bundle:
            level = "stripped" if order.il else "machine-code"
            verdict = audit(bundle, level=level, sources=sources, reader=settings.reader)
            made = {
                "name": name,
                "data": base64.b64encode(data).decode(),
                "command": _command_line(request, name),
                "kernel": bundle.programs[0].kernels[0].name,
                "contents": _contents(bundle, len(data)),
                "diagnostics": [asdict(found) for found in report.compilation.diagnostics],
                "audit": _verdict(verdict),
            }
    session.send({"type": "bundle", "bundle": made})


def _command_line(request: api.Request, output: str) -> str:
    switches = {"--strip": request.strip, "--no-il": request.no_il, "--compress": request.compress}
    words = ["clkiln", "build", *request.files, "-o", output, "-t", ",".join(request.targets)]
    return shlex.join([*words, *request.options, *(name for name, on in switches.items() if on)])


def inspect(data: bytes, name: str, launch: StudioLaunch, session: RequestSession) -> None:
    with Bundle(io.BytesIO(data), name, launch.settings.limits.image_size) as bundle:
        bundle.check()
        session.send({"type": "inspection", "contents": _contents(bundle, len(data))})


def _contents(bundle: Bundle, size: int) -> dict[str, Any]:
    programs = [
        {
            "name": with_variant(program.name, program.variant),
            "signed": bool(program.signatures),
            "kernels": [signature(kernel) for kernel in program.kernels],
            "images": [_image(stored) for stored in program.images],
        }
        for program in bundle.programs
    ]
    return {"size": size, "programs": programs}


def _image(stored: StoredImage) -> dict[str, Any]:
    notes = [f"compressed to {size_text(stored.stored_size)}"] if stored.compressed else []
    if stored.encrypted:
        notes.append("encrypted")
    image = stored.image
    return {"target": image.target, "kind": image.kind, "size": stored.size, "notes": notes}


def _verdict(report: AuditReport) -> dict[str, Any]:
    findings = [
        {
            "where": part.target or "tables",
            "text": ": ".join(filter(None, [found.what, ", ".join(found.items[:_ITEMS_SHOWN])])),
        }
        for part in report.parts
        for found in part.findings
        if found.leak
    ]
    return {"clean": report.passed, "verdict": report.summary, "findings": findings}
