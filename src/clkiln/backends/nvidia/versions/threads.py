"""Has each thread do several work-items, in groups that need not be the application's.

A GPU starts threads more slowly than it can serve their few loads, so a short kernel gains by
fewer threads with more loads each. The threads cover the range and may reach beyond it. The launch
has the last work-item's id as its offset, since to set an argument would race with other launches.
"""

import math
from functools import partial

from clkiln.backends.nvidia.passes import attributes
from clkiln.backends.nvidia.versions import lockstep
from clkiln.backends.nvidia.versions.lockstep import PlacedItem
from clkiln.compiler.facts import Group
from clkiln.compiler.ir import builtins, llvm
from clkiln.compiler.ir.builder import Builder
from clkiln.compiler.ir.enums import Predicate
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module
from clkiln.compiler.ir.versions.floats import PURE, NoVersion
from clkiln.compiler.ir.versions.making import Sharing, VersionOrder

_REGISTER = "llvm.nvvm.read.ptx.sreg."
_POSITIONS = tuple(f"llvm.clkiln.position.{axis}" for axis in "xyz")
_FIRST_GROUP, _FIRST_ID, _GROUP_COUNT, _DIMENSIONS = 0, 3, 6, 9  # as builtins/work_item.cl has them
_BEYOND_POSITIONS = 1 << 30  # the library sends half as many at most, and threads add fewer


def _read(module: Module, builder: Builder, register: str) -> Value:
    return builder.call(module.intrinsic(_REGISTER + register), [])


def _last_id(module: Module, builder: Builder, axis: int) -> Value:
    names = f"envreg{_FIRST_ID + axis}", f"envreg{_FIRST_GROUP + axis}", f"ntid.{'xyz'[axis]}"
    first_id, first_group, size = (_read(module, builder, name) for name in names)
    return builder.build(llvm.BuildSub, first_id, builder.build(llvm.BuildMul, first_group, size))


def detach_items(module: Module, order: VersionOrder) -> None:
    """Derives all ids from a position, as if the driver had cut the launch into single groups."""
    assert order.sharing
    kernel = module.function(order.name)
    reads = builtins.calls(module, lambda builtin: builtin.name.startswith(_REGISTER))
    builder, answers = Builder.at_start(kernel), dict[str, Value]()
    for axis, (letter, symbol) in enumerate(zip("xyz", _POSITIONS, strict=True)):
        size = module.int32(order.sharing.seen_group[axis])
        declared = module.declare(symbol, size.type, [])
        for attribute in PURE:
            declared.add_attribute(attribute)
        within = partial(builder.build, llvm.BuildAnd, module.int32(_BEYOND_POSITIONS - 1))
        position, last = within(builder.call(declared, [])), _last_id(module, builder, axis)
        group, last_group = (builder.build(llvm.BuildUDiv, one, size) for one in (position, last))
        first = builder.build(llvm.BuildMul, group, size)
        count = within(builder.build(llvm.BuildAdd, last_group, module.int32(1)))
        answers |= {
            f"tid.{letter}": builder.build(llvm.BuildSub, position, first),
            f"ntid.{letter}": size,
            f"ctaid.{letter}": module.int32(0),
            f"envreg{_FIRST_GROUP + axis}": group,
            f"envreg{_FIRST_ID + axis}": first,
            f"envreg{_GROUP_COUNT + axis}": count,
        }
    for read in reads:
        if (name := read.callee.name.removeprefix(_REGISTER)) in answers:
            Builder(read).replace(answers[name])
        elif name != f"envreg{_DIMENSIONS}":
            raise NoVersion(f"it reads the register {name}")


def share(module: Module, order: VersionOrder) -> None:
    kernel = module.function(order.name)
    for place in range(1, len(kernel.parameters) + 1):
        is_read = kernel.attribute("readonly", place) or kernel.attribute("readnone", place)
        if kernel.attribute("byval", place) and not is_read:
            raise NoVersion("it may change a struct that is passed by value")
    assert order.sharing and order.group
    item_of = partial(_item, module, order.sharing, order.group)
    lockstep.run(module, kernel, math.prod(order.sharing.items), item_of, order.sharing.is_untimed)
    attributes.fold_required_sizes(module)


def _item(
    module: Module, sharing: Sharing, group: Group, builder: Builder, number: Value
) -> PlacedItem:
    """A thread's items are neighbours, unless they are a group's width apart in a row."""
    add, times = partial(builder.build, llvm.BuildAdd), partial(builder.build, llvm.BuildMul)
    exists, positions = llvm.ConstAllOnes(module.integer_type(1)), {}
    for axis, (letter, symbol) in enumerate(zip("xyz", _POSITIONS, strict=True)):
        names = f"ctaid.{letter}", f"envreg{_FIRST_GROUP + axis}", f"tid.{letter}"
        block, first_block, thread = (_read(module, builder, name) for name in names)
        count, width = module.int32(sharing.items[axis]), module.int32(group[axis])
        start = times(add(block, first_block), width)
        thread = thread if group[axis] > 1 else module.int32(0)
        rest = builder.build(llvm.BuildUDiv, number, count)
        own, number = builder.build(llvm.BuildSub, number, times(rest, count)), rest
        if sharing.are_apart and not axis:
            first, own = (
                _small(module, builder, add(times(start, count), thread)),
                times(own, width),
            )
        else:
            first = times(_small(module, builder, add(start, thread), count.integer), count)
        positions[symbol] = position = add(first, own)
        if sharing.seen_group[axis] % (sharing.items[axis] * group[axis]):
            is_inside = builder.compare(Predicate.ULE, position, _last_id(module, builder, axis))
            exists = builder.build(llvm.BuildAnd, exists, is_inside)
    return PlacedItem(exists, positions)


def _small(module: Module, builder: Builder, number: Value, factor: int = 1) -> Value:
    """LLVM sees only that no position overflows, and so relates all addresses to this number."""
    hidden = builder.assembly("mov.b32 $0, $1;", "=r,r", number)
    for attribute in PURE:
        hidden.add_call_attribute(attribute)
    bounds = [module.int32(0), module.int32(_BEYOND_POSITIONS // factor)]
    llvm.SetMetadata(
        hidden, module.metadata_kind("range"), llvm.MDNodeInContext(module.context, bounds)
    )
    return hidden
