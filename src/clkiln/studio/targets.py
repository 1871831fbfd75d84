"""The targets and stages that the page offers."""

import functools
from collections.abc import Sequence
from typing import Any

from clkiln.backends.registry import CATALOGUE
from clkiln.compiler.catalogue import split_names
from clkiln.compiler.errors import UsageError
from clkiln.compiler.options import Options
from clkiln.compiler.target import Target


@functools.cache
def offered() -> dict[str, Target]:
    """All but those of an installed driver, whose compiler cannot be kept from reading files."""
    backends = [backend for backend in CATALOGUE.backends.values() if not backend.machine_bound]
    backends.sort(key=lambda backend: backend.yields_il)
    return {target.name: target for backend in backends for target in backend.targets()}


def is_il(name: str) -> bool:
    return CATALOGUE.backend(offered()[name]).yields_il


def editable_stage(target: Target) -> str | None:
    backend = CATALOGUE.backend(target)
    return backend.assembly_stage if backend.assembly_stage in backend.input_stages else None


def described(target: Target) -> dict[str, Any]:
    backend = CATALOGUE.backend(target)
    stages = {name: {"name": name, "label": one.label} for name, one in backend.dialects().items()}
    return {
        "name": target.name,
        "family": "Portable" if backend.yields_il else backend.vendor or backend.name,
        "description": target.description,
        "products": target.products,
        "current": target.backend in target.groups,
        "il": backend.yields_il,
        "stages": list(stages.values()),
        "editable": stages.get(editable_stage(target) or ""),
    }


def expand(names: Sequence[str]) -> list[str]:
    """The targets behind the names, groups and products of a command line."""
    if any(name.lower().startswith("device:") for name in split_names(names)):
        raise UsageError("studio does not use installed drivers; see `clkiln targets`")
    return [choice.target.name for choice in CATALOGUE.choose(names, Options())]


def abbreviate(names: Sequence[str]) -> list[str]:
    """Names a vendor where all its current GPUs are there, so that a build may skip one."""
    short = {name: name for name in names}
    for vendor in CATALOGUE.backends:
        members = [name for name, target in offered().items() if vendor in target.groups]
        if set(members) <= set(names):
            short |= dict.fromkeys(members, vendor)
    return list(dict.fromkeys(short.values()))
