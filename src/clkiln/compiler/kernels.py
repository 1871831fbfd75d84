"""The kernel table as a stage: JSON."""

import json
from collections.abc import Iterable

from clkiln.bundle.model import Argument, Kernel


def encode_kernels(kernels: Iterable[Kernel]) -> bytes:
    return json.dumps(list(kernels), default=vars).encode()


def decode_kernels(data: bytes) -> tuple[Kernel, ...]:
    return tuple(
        Kernel(
            row["name"],
            tuple(Argument(**argument) for argument in row["arguments"]),
            tuple(size) if (size := row["required_work_group_size"]) else None,
        )
        for row in json.loads(data)
    )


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
