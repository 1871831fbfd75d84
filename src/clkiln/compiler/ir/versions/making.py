"""Makes a module of versions from that of the general kernels. A back end adds its own passes."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

from clkiln.compiler.facts import ALIGNMENT, Group
from clkiln.compiler.ir import llvm, prepare
from clkiln.compiler.ir.builder import Builder, integer
from clkiln.compiler.ir.enums import Linkage
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module
from clkiln.compiler.ir.passes import Pass, lowering, speed
from clkiln.compiler.ir.versions.floats import NoVersion
from clkiln.compiler.late import TABLE

_OWN = Linkage.INTERNAL, Linkage.PRIVATE


class Sharing(NamedTuple):
    """How work-items share threads. The order's group is then one of threads."""

    items: Group  # of each thread
    are_apart: bool
    seen_group: Group  # the work-items' own
    is_untimed: bool


class VersionOrder(NamedTuple):
    """One version to make. Arguments go by their places."""

    kernel: str
    name: str
    values: dict[int, int]
    multiples: dict[int, int]
    unaliased: tuple[int, ...]
    aligned: tuple[int, ...]
    group: Group | None
    zero_offset: bool
    sharing: Sharing | None
    resident_groups: int


class Made(NamedTuple):
    ir: bytes  # as text
    refusals: dict[str, str]  # by the version's name


Specialise = Callable[[Module, VersionOrder], None]


def make(
    general: Module,
    orders: Sequence[VersionOrder],
    specialise: Specialise,
    takes_shapes: bool = False,
) -> Made:
    """`specialise` gets a module with the kernel alone, and may raise `NoVersion`."""
    whole, refusals, tables = None, {}, _share_tables(general)
    lone = cache(partial(alone, general))
    for order in orders:
        if (order.sharing or order.resident_groups) and not takes_shapes:
            refusals[order.name] = "only NVIDIA's code has `items-per-thread` and `resident-groups`"
            continue
        module = alone(lone(order.kernel), order.kernel)
        module.function(order.kernel).rename(order.name)
        try:
            specialise(module, order)
        except NoVersion as cause:
            refusals[order.name] = str(cause)
            continue
        if whole and (table := llvm.GetNamedGlobal(module.ref, TABLE.encode())):
            llvm.SetInitializer(table, None)
        if whole:
            whole.link(module)
        whole = whole or module
    for variable in whole.variables if whole else ():
        if variable.name in tables:
            llvm.SetLinkage(variable, tables[variable.name])
    if whole:
        whole.run_passes("constmerge")
    return Made(whole.text() if whole else b"", refusals)


def _share_tables(general: Module) -> dict[str, int]:
    """So that the versions have one copy of each between them. Returns their linkages."""
    linkages = {}
    for number, table in enumerate(general.variables):
        if llvm.IsGlobalConstant(table) and llvm.GetLinkage(table) in _OWN:
            table.rename(table.name or f".table{number}")
            linkages[table.name] = llvm.GetLinkage(table)
            llvm.SetLinkage(table, Linkage.LINK_ONCE_ODR)
    return linkages


def alone(general: Module, kernel: str) -> Module:
    """A copy with one kernel."""
    module = Module(llvm.CloneModule(general.ref))
    module.machine = general.machine
    for other in module.kernels:
        if other.name != kernel:
            llvm.SetLinkage(other, Linkage.INTERNAL)
    module.run_passes("globaldce")
    return module


def stating(order: VersionOrder, kept_apart: Sequence[str] = ()) -> list[Pass]:
    return [
        lowering(inline_helpers, kept_apart),
        speed(_state_numbers, order),
        speed(_state_buffers, order),
        speed(_state_group, order),
    ]


def inline_helpers(module: Module, kept_apart: Sequence[str] = ()) -> None:
    """Or a fact could reach them unseen, when the next compiler inlines them."""
    for function in module.definitions:
        if not function.is_kernel and function.name not in kept_apart:
            prepare.force_inlining(function)
    module.run_passes("always-inline,globaldce")


def _state_numbers(module: Module, order: VersionOrder) -> None:
    kernel = module.function(order.name)
    for index, value in order.values.items():
        parameter = kernel.parameters[index]
        llvm.ReplaceAllUsesWith(parameter, _bits(parameter, value))
    for index, factor in order.multiples.items():
        parameter = kernel.parameters[index]
        start = Builder.at_start(kernel)
        rounded = start.build(llvm.BuildAnd, parameter, _bits(parameter, -factor))
        llvm.ReplaceAllUsesWith(parameter, rounded)
        llvm.SetOperand(rounded, 0, parameter)


def _bits(parameter: Value, value: int) -> Value:
    return integer(parameter.type, value % (1 << parameter.type.width))


def _state_buffers(module: Module, order: VersionOrder) -> None:
    kernel = module.function(order.name)
    for index in order.unaliased:
        kernel.add_attribute("noalias", index + 1)
    for index in order.aligned:
        if kernel.alignment(index + 1) < ALIGNMENT:
            kernel.remove_attribute("align", index + 1)
            kernel.add_attribute("align", index + 1, ALIGNMENT)


def _state_group(module: Module, order: VersionOrder) -> None:
    if order.group:
        sizes = [llvm.ValueAsMetadata(module.int32(size)) for size in order.group]
        node = llvm.MDNodeInContext2(module.context, sizes)
        kind = module.metadata_kind("reqd_work_group_size")
        llvm.GlobalSetMetadata(module.function(order.name), kind, node)
