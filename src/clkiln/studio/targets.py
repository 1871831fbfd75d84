"""The targets and stages that the page offers."""

import functools
from collections.abc import Sequence
from typing import Any

from clkiln.backends.registry import CATALOGUE
from clkiln.compiler.catalogue import split_names
from clkiln.compiler.errors import UsageError
from clkiln.compiler.job import SOURCE
from clkiln.compiler.options import Options
from clkiln.compiler.target import Target

# The stages that are text, in the order in which code passes through them.
_STAGE_LABELS = {
    "ll": "LLVM IR",
    "spvasm": "SPIR-V",
    "spirll": "SPIR",
    "ptx": "PTX",
    "s": "ISA",
    "asm": "ISA",
    "sass": "SASS",
}
_FAMILIES = ("AMD", "NVIDIA", "Intel", "CPU", "Portable")


@functools.cache
def offered() -> dict[str, Target]:
    """All but those of an installed driver, whose compiler cannot be kept from reading files."""
    backends = [backend for backend in CATALOGUE.backends.values() if not backend.machine_bound]
    targets = [target for backend in backends for target in backend.targets()]
    targets.sort(key=lambda target: _FAMILIES.index(_family(target)))
    return {target.name: target for target in targets}


def _family(target: Target) -> str:
    if CATALOGUE.backend(target).yields_il:
        return "Portable"
    vendor = target.description.partition(" ")[0]
    return vendor if vendor in _FAMILIES else "CPU"


def is_il(name: str) -> bool:
    return CATALOGUE.backend(offered()[name]).yields_il


def text_stages(target: Target) -> list[str]:
    backend = CATALOGUE.backend(target)
    parent = CATALOGUE.backend(backend.parent(target, SOURCE, b"") or target)
    results = {stage for step in (*parent.steps, *backend.steps) for stage in step.results}
    return [stage for stage in _STAGE_LABELS if stage in results]


def editable_stage(target: Target) -> str | None:
    backend = CATALOGUE.backend(target)
    return backend.assembly_stage if backend.assembly_stage in backend.input_stages else None


def described(target: Target) -> dict[str, Any]:
    stages = {name: {"name": name, "label": _STAGE_LABELS[name]} for name in text_stages(target)}
    return {
        "name": target.name,
        "family": _family(target),
        "description": target.description,
        "products": target.products,
        "current": target.backend in target.groups,
        "il": is_il(target.name),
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
