"""The job cache: finished results by the hash of their job, and why a job was not there."""

import functools
import os
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from typing import Any

from clkiln.bundle.model import Comparison, Condition, Image, Method, Scope, ValueType
from clkiln.compiler.backend import Backend
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.errors import BuildError, NoKernel, Unsupported, UsageError
from clkiln.compiler.job import Job, Result, code_identity
from clkiln.compiler.limits import MIB
from clkiln.compiler.store import Store, key_of
from clkiln.toolchain.home import home

_DEFAULT_SIZE_MIB = 5120
_REFUSALS: dict[str, type[Unsupported]] = {kind.__name__: kind for kind in (Unsupported, NoKernel)}


def job_store() -> Store:
    return Store(Path(os.environ.get("CLKILN_JOB_CACHE") or home() / "jobs"))


def size_limit() -> int:
    setting = os.environ.get("CLKILN_JOB_CACHE_SIZE") or str(_DEFAULT_SIZE_MIB)
    if not setting.isdecimal():
        raise UsageError(f"CLKILN_JOB_CACHE_SIZE is a number of MiB, not {setting!r}")
    return int(setting) * MIB


class CachedJob:
    def __init__(self, store: Store, backend: Backend, job: Job, program: object) -> None:
        self.store = store
        self.fingerprint = _fingerprint(backend, job)
        # Where the fingerprint of this program's last job for this target is kept.
        self.history_key = key_of("history", program, job.target.name)

    def get(self) -> Result | None:
        """The stored result. A stored refusal is raised again."""
        entry = self.store.get(key_of(self.fingerprint))
        if entry is None:
            return None
        header, outputs = entry
        found = tuple(Diagnostic(**{**row, "targets": ()}) for row in header["diagnostics"])
        if "refusal" in header:
            raise _REFUSALS[header["refusal"]](*found)
        return Result(_image(header["image"]), outputs, found)

    def put(self, result: Result) -> None:
        self._put({"image": asdict(result.image)}, result.diagnostics, dict(result.outputs))

    def put_refusal(self, error: BuildError) -> None:
        """A build can succeed without this target, and its rebuild should compile nothing."""
        self._put({"refusal": type(error).__name__}, error.diagnostics, {})

    def _put(
        self, header: dict[str, Any], found: tuple[Diagnostic, ...], outputs: dict[str, bytes]
    ) -> None:
        header["diagnostics"] = [asdict(diagnostic) for diagnostic in found]
        self.store.put(key_of(self.fingerprint), header, outputs)
        self.store.put(self.history_key, self.fingerprint)

    def why_missed(self) -> str:
        entry = self.store.get(self.history_key)
        if entry is None:
            return "not built before"
        changed = [
            name for name, digest in self.fingerprint.items() if entry[0].get(name) != digest
        ]
        return f"{' and '.join(changed)} changed" if changed else "evicted or damaged"


def _fingerprint(backend: Backend, job: Job) -> dict[str, str]:
    """A digest of each thing that the result depends on, so that a miss can be explained."""
    inputs = [(stage, sha256(data).digest()) for stage, data in sorted(job.inputs.items())]
    links = [(link.name, link.stage, sha256(link.data).digest()) for link in job.links]
    return {
        "source": key_of(job.name, job.path_prefixes, job.epoch, inputs, links),
        "options": key_of(job.options, job.wanted, job.limits.image_size),
        "target": key_of(job.target),
        "tools": _tools_identity(backend),
    }


@functools.cache
def _tools_identity(backend: Backend) -> str:
    return key_of(backend.identity(), code_identity())


def _image(row: dict[str, Any]) -> Image:
    conditions = tuple(
        Condition(
            condition["query"],
            ValueType(condition["type"]),
            Comparison(condition["comparison"]),
            tuple(condition["values"]),
            Scope(condition["scope"]),
        )
        for condition in row["conditions"]
    )
    return Image(**{**row, "method": Method(row["method"]), "conditions": conditions})
