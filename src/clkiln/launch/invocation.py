"""One launch of a kernel, as the user asks for it."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from clkiln.bundle.model import Kernel
from clkiln.bundle.reader import Program
from clkiln.compiler.errors import suggestion
from clkiln.compiler.kernels import signature
from clkiln.inputs import Input
from clkiln.launch.arguments import Given, is_output, parse_argument
from clkiln.launch.errors import LaunchError

Extent = tuple[int, ...]


@dataclass(frozen=True)
class Invocation:
    kernel: str
    global_size: Extent
    local_size: Extent | None = None
    offset: Extent | None = None
    arguments: tuple[str, ...] = ()


@dataclass(frozen=True)
class Launch:
    """An invocation with its arguments as data, which several builds can be given."""

    kernel: str
    global_size: Extent
    local_size: Extent | None
    arguments: Sequence[Given]
    offset: Extent | None = None
    output_names: Sequence[str] = ()


def open_program(
    stack: ExitStack, file: Input, kernel: str, default_targets: tuple[str, ...] = ()
) -> Program:
    """The file's program that holds the kernel."""
    bundle, name = file.open(stack, default_targets), file.program
    if not name and len({program.name for program in bundle.programs}) != 1:
        _find_kernel(kernel, [one for program in bundle.programs for one in program.kernels])
        holders = {p.name for p in bundle.programs if kernel in (k.name for k in p.kernels)}
        if len(holders) > 1:
            raise LaunchError(f"{kernel} is in {', '.join(sorted(holders))}; choose one with -p")
        name = holders.pop()
    program = bundle.program(name, file.variant)
    if file.key and any(stored.encrypted for stored in program.images):
        program.reveal_names(file.key)
    return program


def _find_kernel(name: str, kernels: Sequence[Kernel]) -> Kernel:
    for kernel in kernels:
        if kernel.name == name:
            return kernel
    hint = suggestion(name, [kernel.name for kernel in kernels]) or "."
    listed = "".join(f"\n  {signature(kernel)}" for kernel in kernels)
    raise LaunchError(f"there is no kernel {name!r}{hint} The kernels are:{listed}")


def bind(invocation: Invocation, kernels: Sequence[Kernel]) -> Launch:
    """Raises `LaunchError`, with the kernel's real signature, if the two do not fit."""
    kernel = _find_kernel(invocation.kernel, kernels)
    try:
        local_size = _local_size(invocation, kernel)
        arguments = _arguments(invocation.arguments, kernel)
    except LaunchError as error:
        raise LaunchError(f"{error}\n  kernel {signature(kernel)}") from None
    names = [one.name or f"arg{number}" for number, one in enumerate(kernel.arguments, 1)]
    outputs = [name for name, given in zip(names, arguments, strict=True) if is_output(given)]
    return Launch(
        kernel.name, invocation.global_size, local_size, arguments, invocation.offset, outputs
    )


def _arguments(texts: Sequence[str], kernel: Kernel) -> tuple[Given, ...]:
    if len(texts) != len(kernel.arguments):
        count = len(kernel.arguments)
        raise LaunchError(f"{kernel.name} takes {count} --arg, not {len(texts)}")
    given = []
    for number, (text, parameter) in enumerate(zip(texts, kernel.arguments, strict=True), 1):
        try:
            given.append(parse_argument(text, parameter))
        except LaunchError as error:
            name = f" ({parameter.name})" if parameter.name else ""
            raise LaunchError(f"--arg {text}: argument {number}{name} {error}") from None
    return tuple(given)


def _local_size(invocation: Invocation, kernel: Kernel) -> Extent | None:
    dimensions = len(invocation.global_size)
    for flag, extent in (("--local", invocation.local_size), ("--offset", invocation.offset)):
        if extent and len(extent) != dimensions:
            raise LaunchError(f"{flag} needs as many numbers as --global has")
    required = kernel.required_work_group_size
    size = invocation.local_size or (required and required[:dimensions])
    if required and size and (*size, 1, 1)[:3] != required:
        raise LaunchError(f"{kernel.name} requires a local size of {_text(required)}")
    if size and any(whole % part for whole, part in zip(invocation.global_size, size, strict=True)):
        whole = _text(invocation.global_size)
        raise LaunchError(f"the local size {_text(size)} does not divide the global size {whole}")
    return size


def _text(extent: Extent) -> str:
    return ",".join(map(str, extent))
