"""Runs a kernel for several work-items in one thread, each instruction for all of them in turn.

The work-items do not meet, so any order is one that a device might take. In this one their loads
start together, and what they have in common is computed once. Where they may part:

- on their positions, before anything is stored: they go on together if they agree, as most do.
  Otherwise the kernel as it was runs for one after the other;
- anywhere else: each goes alone as far as the ways join.

Every value that leaves its block is in a variable meanwhile, so blocks can be copied and joined
freely.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import NamedTuple

from clkiln.backends.nvidia.passes.loops import forbid_unrolling
from clkiln.compiler.ir import blocks, builtins, llvm, survey
from clkiln.compiler.ir.builder import Builder
from clkiln.compiler.ir.enums import Opcode, Predicate
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module
from clkiln.compiler.ir.versions.floats import NoVersion

_MOST_INSTRUCTIONS = 12_000  # over all the items
_MAY_WRITE = 0xAAAA  # the bits of a `memory` attribute
_NOTES = "llvm.lifetime.", "llvm.assume", "llvm.experimental.noalias."

_Copies = dict[Value, Value]


class PlacedItem(NamedTuple):
    exists: Value  # if the last one does, all do
    positions: dict[str, Value]  # by the function whose calls stand for each


ItemOf = Callable[[Builder, Value], PlacedItem]  # given its number in the thread


def run(module: Module, kernel: Value, count: int, item_of: ItemOf, must_gain: bool) -> None:
    _refuse_long(count * len(list(kernel.instructions)))
    module.run_passes_on(kernel, "mergereturn,reg2mem")
    entry, slots = kernel.blocks[0], kernel.stack_slots
    own = [one for one in slots if not _is_variable(one)]
    start = Builder.at_end(blocks.put_before(entry, slots))
    graph = {one: llvm.GetBasicBlockTerminator(one).successors for one in kernel.blocks[1:]}
    restart, turning, going_on, end = (_new_block(module, kernel) for _ in range(4))
    items = [item_of(start, module.int32(number)) for number in range(count)]
    calls = builtins.calls(module, lambda builtin: builtin.name in items[0].positions)
    if count > 1:
        ways = _Divergence(graph, [*calls, *own])
        if must_gain and ways.agree_in_a_loop:
            raise NoVersion("its work-items would compare their ways in each turn of a loop")
        together = _Copier(module, kernel, ways, restart, items).copy(start, slots)
        _expect(module, start.branch(items[-1].exists, together, restart), 0)
    else:
        start.jump(restart)

    Builder.at_end(restart).jump(turning)
    builder = Builder.at_end(turning)
    number = builder.build(llvm.BuildPhi, module.integer_type(32))
    item = item_of(builder, number)
    builder.branch(item.exists, entry, going_on)
    for call in calls:
        Builder(call).replace(item.positions[call.callee.name])
    for last in map(llvm.GetBasicBlockTerminator, graph):
        if last.opcode == Opcode.RETURN:
            Builder(last).jump(going_on)
            llvm.InstructionEraseFromParent(last)
    builder.go_to(going_on)
    following = builder.build(llvm.BuildAdd, number, module.int32(1))
    number.add_incoming(module.int32(0), restart)
    number.add_incoming(following, going_on)
    goes_on = builder.compare(Predicate.ULT, following, module.int32(count))
    forbid_unrolling(module, builder.branch(goes_on, turning, end))
    Builder.at_end(end).finish()
    module.run_passes_on(kernel, "sroa,simplifycfg")


def _refuse_long(instructions: int) -> None:
    if instructions > _MOST_INSTRUCTIONS:
        raise NoVersion("it is too long for so many items in a thread")


def _expect(module: Module, branch: Value, usual: int) -> None:
    weights = [module.int32(1000 if way == usual else 1) for way in range(2)]
    name = llvm.MDStringInContext(module.context, b"branch_weights")
    node = llvm.MDNodeInContext(module.context, [name, *weights])
    llvm.SetMetadata(branch, module.metadata_kind("prof"), node)


def _new_block(module: Module, kernel: Value) -> Value:
    return llvm.AppendBasicBlockInContext(module.context, kernel, b"")


def _is_variable(address: Value) -> bool:
    """Whether it is only ever loaded and stored whole, so that its uses tell what it holds."""
    return address.opcode == Opcode.ALLOCA and all(
        user.opcode in (Opcode.LOAD, Opcode.STORE) and address not in user.operands[:-1]
        for user in address.users
    )


def _memory_of(call: Value) -> int:
    stated = call.callee.is_a("Function") and call.callee.attribute("memory")
    return llvm.GetEnumAttributeValue(stated) if stated else -1


def _has_effect(one: Value) -> bool:
    """Whether it changes what outlasts the work-item."""
    if one.opcode == Opcode.STORE:
        address = one.operands[1]
        while address.opcode in (Opcode.ELEMENT_ADDRESS, Opcode.SPACE_CAST):
            address = address.operands[0]
        return address.opcode != Opcode.ALLOCA
    if one.opcode == Opcode.CALL:
        is_note = builtins.called(one).name.startswith(_NOTES)
        return bool(_memory_of(one) & _MAY_WRITE) and not is_note
    return one.opcode in (Opcode.ATOMIC, Opcode.COMPARE_EXCHANGE)


def _reads(one: Value) -> bool:
    if one.opcode == Opcode.LOAD:
        return not _is_variable(one.operands[0])
    return one.opcode == Opcode.CALL and bool(_memory_of(one))


class _Divergence:
    """What differs between the items, and what they do at each branch on that."""

    def __init__(self, graph: blocks.Graph, own: list[Value]) -> None:
        self.graph = graph
        self.partings: dict[Value, tuple[set[Value], Value]] = {}  # what is done alone, and its end
        inside = {block: blocks.instructions(block) for block in graph}
        effects = [one for each in inside.values() for one in each if _has_effect(one)]
        too_late = survey.reachable(graph, map(llvm.GetInstructionParent, effects))
        self._flow = defaultdict(list)
        for one in (one for each in inside.values() for one in each):
            for operand in one.operands:
                self._flow[operand].append(one)
            if one.opcode == Opcode.STORE and _is_variable(one.operands[1]):
                self._flow[one].append(one.operands[1])
        alone: list[Value] = []
        while True:
            self.varying = survey.reachable(self._flow, [*own, *effects, *alone])
            unforeseen = survey.reachable(self._flow, [*filter(_reads, self.varying), *alone])
            fresh = [
                block
                for block, (*_, last) in inside.items()
                if block not in self.partings
                and self.may_part(last)
                and (
                    block in too_late
                    or last.operands[0] in unforeseen
                    or last.opcode == Opcode.SWITCH
                )
            ]
            if not fresh:
                break
            for block in fresh:
                region, _ = self.partings[block] = self._region_after(block)
                alone += (one for each in region for one in inside[each])

    def may_part(self, last: Value) -> bool:
        return len(last.successors) > 1 and last.operands[0] in self.varying

    @property
    def agree_in_a_loop(self) -> bool:
        alone = set(self.partings).union(*(region for region, _ in self.partings.values()))
        inside = set[Value]().union(*blocks.loops(self.graph).values()) - alone
        return any(self.may_part(llvm.GetBasicBlockTerminator(block)) for block in inside)

    def _region_after(self, block: Value) -> tuple[set[Value], Value]:
        """It ends at the block that stands on every way out, with the fewest before it."""
        graph, found = self.graph, []
        ends = {one for one in graph if llvm.GetBasicBlockTerminator(one).opcode == Opcode.RETURN}
        for join in (one for one in graph if one != block):
            region = survey.reachable({**graph, join: []}, graph[block])
            if join in region and ends.isdisjoint(region := region - {join}):
                found.append((region, join))
        if not found:
            raise NoVersion("it has a branch whose ways do not join")
        return min(found, key=lambda pair: len(pair[0]))


class _Copier:
    def __init__(
        self,
        module: Module,
        kernel: Value,
        ways: _Divergence,
        restart: Value,
        items: list[PlacedItem],
    ) -> None:
        self._module, self._ways = module, ways
        self._new_block = partial(_new_block, module, kernel)
        self._restart, self._items, self._copied = restart, items, 0
        self._copies: list[_Copies] = [{} for _ in items]
        self._together: _Copies = {}
        self._pending: list[Value] = []

    def copy(self, start: Builder, slots: Iterable[Value]) -> Value:
        """Returns the first block. The variables go where `start` is."""
        for slot in slots:
            self._for_all(start, slot)
        first = self._shared(next(iter(self._ways.graph)))
        while self._pending:
            block = self._pending.pop()
            builder, (*body, last) = (
                Builder.at_end(self._together[block]),
                blocks.instructions(block),
            )
            for one in body:
                self._for_all(builder, one)
            if block in self._ways.partings:
                self._part(builder, last, *self._ways.partings[block])
            elif self._ways.may_part(last):
                self._agree(builder, last)
            else:
                targets = {one: self._shared(one) for one in last.successors}
                self._for_one(builder, last, 0, self._copies[0] | targets)
        return first

    def _shared(self, block: Value) -> Value:
        if block not in self._together:
            self._together[block] = self._new_block()
            self._pending.append(block)
        return self._together[block]

    def _for_one(self, builder: Builder, one: Value, number: int, copies: _Copies) -> None:
        self._copied += 1
        _refuse_long(self._copied // 2)  # the variables go again
        position = self._items[number].positions.get(builtins.called(one).name)
        copies[one] = position or builder.clone(one, [copies.get(at, at) for at in one.operands])

    def _for_all(self, builder: Builder, one: Value) -> None:
        for number, copies in enumerate(self._copies):
            if number and one not in self._ways.varying:
                copies[one] = self._copies[0][one]
            else:
                self._for_one(builder, one, number, copies)

    def _agree(self, builder: Builder, branch: Value) -> None:
        conditions = [copies[branch.operands[0]] for copies in self._copies]
        every, some = (
            reduce(partial(builder.build, join), conditions)
            for join in (llvm.BuildAnd, llvm.BuildOr)
        )
        taken, otherwise = map(self._shared, branch.successors)
        builder.branch(every, taken, not_all := self._new_block())
        builder.go_to(not_all)
        _expect(self._module, builder.branch(some, self._restart, otherwise), 1)

    def _part(self, builder: Builder, last: Value, region: set[Value], join: Value) -> None:
        ordered = [block for block in self._ways.graph if block in region]
        for number, copies in enumerate(self._copies):
            own = copies | {block: self._new_block() for block in (*ordered, join)}
            self._for_one(builder, last, number, own)
            for block in ordered:
                builder.go_to(own[block])
                for one in blocks.instructions(block):
                    self._for_one(builder, one, number, own)
            builder.go_to(own[join])
        builder.jump(self._shared(join))
