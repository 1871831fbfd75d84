"""The kernel table as a stage, which is JSON, and how two tables differ."""

import json
from collections.abc import Iterable

from clkiln.bundle.model import Argument, Kernel
from clkiln.compiler.diagnostics import Diagnostic


def encode_kernels(kernels: Iterable[Kernel]) -> bytes:
    return json.dumps(list(kernels), default=vars).encode()


def decode_kernels(data: bytes) -> tuple[Kernel, ...]:
    return tuple(
        Kernel(
            row["name"],
            tuple(Argument(**argument) for argument in row["arguments"]),
            tuple(size) if (size := row["required_work_group_size"]) else None,
            row["attributes"],
            row["effects"],
            tuple(row["pointees"]),
        )
        for row in json.loads(data)
    )


def mismatches(
    kernels: Iterable[Kernel], file: str, in_source: Iterable[Kernel], source: str
) -> tuple[Diagnostic, ...]:
    """An error for each kernel that a hand-written file and its source disagree on."""
    own, problems = {kernel.name: kernel for kernel in kernels}, []
    for expected in in_source:
        found = own.pop(expected.name, None)
        if found is None:
            problems.append(f"the kernel {expected.name} of {source} is missing")
        elif _layout(found) != _layout(expected):
            problems.append(f"{signature(found)} differs from {signature(expected)} in {source}")
    problems += [f"the kernel {name} is not in {source}" for name in own]
    return tuple(Diagnostic("error", problem, file) for problem in problems)


def _layout(kernel: Kernel) -> list[tuple[str, bool, int]]:
    """What a host's clSetKernelArg calls depend on."""
    return [(a.kind, a.address_space == "local", a.size) for a in kernel.arguments]


def argument_kind(type_name: str, space: str, access: str, *, is_pipe: bool) -> str:
    """`Argument.kind`, from what clGetKernelArgInfo says of an argument."""
    if is_pipe:
        return "pipe"
    if type_name in ("sampler_t", "queue_t"):
        return type_name.removesuffix("_t")
    if access != "none":
        return "image"
    return "value" if space == "private" else "pointer"


def signature(kernel: Kernel) -> str:
    """The kernel's declaration, as near as the table knows it."""
    return f"{kernel.name}({', '.join(map(_declaration, kernel.arguments))})"


def _declaration(argument: Argument) -> str:
    unnamed = {"value": f"<{argument.size} bytes>", "pointer": "void*"}
    words = [
        argument.address_space if argument.kind == "pointer" else "",
        argument.access if argument.access != "none" else "",
        argument.type_name or unnamed.get(argument.kind, argument.kind),
        argument.name,
    ]
    return " ".join(filter(None, words))
