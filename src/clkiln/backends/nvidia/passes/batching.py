"""Has a loop start the loads of several turns at once, so that it waits for memory less often.

LLVM's unrolling does not serve three common loops. One steps by the size of the grid, so its turns
cannot be counted cheaply. One also tallies, or stores where a later turn may load. One is so short
that it needs many turns at once, for which LLVM would keep an address each. Here a new loop runs
whole batches while their turns exist and their addresses differ. The old one does the rest.
"""

from functools import partial
from typing import NamedTuple

from clkiln.backends.nvidia import spaces
from clkiln.backends.nvidia.passes.loops import (
    SimpleLoop,
    Turn,
    address_of,
    are_apart,
    forbid_unrolling,
    simple_loops,
    space_of,
    type_of,
)
from clkiln.compiler.ir import blocks, builtins, llvm
from clkiln.compiler.ir.builder import Builder, integer
from clkiln.compiler.ir.enums import Opcode, Predicate, TypeKind
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module

_REGISTERS = {32: "r", 64: "l"}
_MOST_TURNS, _MOST_TESTS = 32, 64
_UPWARDS = Predicate.NE, Predicate.ULT, Predicate.ULE, Predicate.SLT, Predicate.SLE
_DOWNWARDS = Predicate.NE, Predicate.UGT, Predicate.UGE, Predicate.SGT, Predicate.SGE


class Room(NamedTuple):
    """What a batch may take. A streaming loop only loads, and steps by a constant."""

    turns: tuple[int, ...]
    turns_if_streaming: tuple[int, ...]
    bytes_ahead: int
    bytes_if_streaming: int
    instructions: int
    addresses: int  # a store's counts twice, as it is compared and then kept


# The first keeps a small kernel within the 32 registers that let all its warps run.
USUAL = Room((4, 2), (16, 8), 64, 128, 320, 12)
FOR_FEW_THREADS = Room((16, 8), (_MOST_TURNS,), 256, 256, 640, 64)


def batch_loads(module: Module, room: Room = USUAL) -> None:
    for loop in simple_loops(module, room.instructions // min(room.turns)):
        is_open = loop.condition in loop.foreseen and not loop.is_unrolling_settled
        if is_open and (turns := _turns(module, loop, room)):
            # Where it turns only a few times, as in a filter, the loop must stay as it is.
            is_long = turns > max(USUAL.turns)
            own = loop.copy_where(partial(_exist, loop, turns)) if is_long else loop
            _batch(module, own, turns)


def _accesses(loop: SimpleLoop) -> tuple[list[Value], list[Value]]:
    """The loads that can start early, and the stores that they would have to pass."""
    loads = [one for one in loop.loads if space_of(one) == spaces.GLOBAL]
    stores = [one for one in loop.stores if space_of(one) not in (spaces.LOCAL, spaces.PRIVATE)]
    return [one for one in loads if address_of(one) in loop.foreseen], stores


def _turns(module: Module, loop: SimpleLoop, room: Room) -> int:
    loads, stores = _accesses(loop)
    if not (size := sum(module.size_of(type_of(load)) for load in loads)):
        return 0
    most = room.instructions // len(loop.body)
    if loop.has_constant_step and not (stores or loop.has_tallies):
        if _is_window(loop) or not _step_to_bound(loop):
            return 0
        most = min(most, room.bytes_if_streaming // size)
        return next((turns for turns in room.turns_if_streaming if turns <= most), 0)
    if not all(space_of(one) == spaces.GLOBAL and loop.foresees(address_of(one)) for one in stores):
        return 0
    addresses = len({address_of(access) for access in (*loads, *stores)}) + len(stores)
    most = min(most, room.bytes_ahead // size, room.addresses // addresses)
    fitting = (turns for turns in room.turns if turns <= most)
    return next((n for n in fitting if len(_passings(loop, loads, stores, n)) <= _MOST_TESTS), 0)


def _is_window(loop: SimpleLoop) -> bool:
    """A row of a filter that is clipped at the image's edge turns too seldom for a long batch."""
    nests = blocks.loops(blocks.successors(loop.branch.function)).values()
    starts = (loop.first_value(phi) for phi in loop.phis if phi in loop.foreseen)
    return sum(loop.block in nest for nest in nests) > 1 and any(
        one.opcode == Opcode.SELECT or builtins.called(one).name.startswith("llvm.smax.")
        for one in starts
        if one.type.kind == TypeKind.INTEGER
    )


def _step_to_bound(loop: SimpleLoop) -> int:
    """If the loop goes on while a counter has not reached a fixed bound, its step; or else 0."""
    if loop.condition.opcode != Opcode.ICMP or loop.condition.operands[1] in loop.inside:
        return 0
    counter = loop.condition.operands[0]
    for phi in loop.phis:
        after = loop.next_value(phi)
        if counter in (phi, after) and after.opcode == Opcode.ADD and after.operands[0] == phi:
            if not after.operands[1].is_a("ConstantInt") or phi.type.width not in _REGISTERS:
                return 0
            half = 1 << phi.type.width - 1
            step = (after.operands[1].integer + half) % (2 * half) - half
            stays = loop.branch.successors[0] == loop.block
            ahead, behind = (_UPWARDS, _DOWNWARDS) if step > 0 else (_DOWNWARDS, _UPWARDS)
            predicates = ahead if stays else (Predicate.EQ, *behind[1:])
            is_small = abs(step) * _MOST_TURNS < half
            return step if is_small and loop.condition.predicate in predicates else 0
    return 0


def _passings(
    loop: SimpleLoop, loads: list[Value], stores: list[Value], turns: int
) -> list[tuple[int, Value, int, Value]]:
    """Each load that moves ahead of a store, and that store, with their turns."""
    order = loop.body.index
    return [
        (late, load, early, store)
        for load in loads
        for store in stores
        if not _are_distinct(load, store)
        for late in range(turns)
        for early in range(late + (order(store) < order(load)))
    ]


def _are_distinct(*accesses: Value) -> bool:
    """Whether they go into two of the kernel's buffers, and one of those overlaps no other."""
    kernel, places = accesses[0].function, set()
    for address in map(address_of, accesses):
        while address.opcode == Opcode.ELEMENT_ADDRESS:
            address = address.operands[0]
        if not address.is_a("Argument"):
            return False
        places.add(kernel.parameters.index(address) + 1)
    return len(places) > 1 and any(kernel.attribute("noalias", place) for place in places)


def _batch(module: Module, loop: SimpleLoop, count: int) -> None:
    loads, stores = _accesses(loop)
    guard, counting, comparing, running = loop.new_blocks(4)
    builder, firsts = Builder(loop.branch), {phi: loop.first_value(phi) for phi in loop.phis}
    builder.go_to(guard)  # many such loops turn once, and should not pay for setting up a batch
    builder.branch(Turn(loop, builder, firsts).goes_on(), counting, loop.block)

    builder.go_to(counting)
    starts = {phi: builder.build(llvm.BuildPhi, phi.type) for phi in loop.phis}
    turns = [Turn(loop, builder, {phi: _hidden(builder, starts[phi]) for phi in starts})]
    for _ in range(count - 1):
        turns.append(turns[-1].next())
    exist = _exist(loop, count, builder, turns[0])
    builder.branch(exist, comparing, loop.block)

    builder.go_to(comparing)
    apart = llvm.ConstAllOnes(exist.type)
    for late, load, early, store in _passings(loop, loads, stores, count):
        addresses = turns[late].value(address_of(load)), turns[early].value(address_of(store))
        differ = are_apart(module, builder, (load, store), addresses)
        apart = builder.build(llvm.BuildAnd, apart, differ)
    builder.branch(apart, running, loop.block)

    builder.go_to(running)
    for instructions in (loads, loop.body):
        for turn in turns:
            for instruction in instructions:
                turn.value(instruction)
    last = turns[-1]
    for phi, start in starts.items():
        start.add_incoming(firsts[phi], guard)
        start.add_incoming(last.value(loop.next_value(phi)), running)
    for phi in loop.results:
        phi.add_incoming(last.value(phi.operands[0]), running)
    forbid_unrolling(module, builder.branch(last.goes_on(), counting, loop.exit))
    if count in USUAL.turns:
        forbid_unrolling(module, loop.branch)
    loop.enter_through(guard, {guard: firsts, counting: starts, comparing: starts})


def _exist(loop: SimpleLoop, count: int, builder: Builder, first: Turn) -> Value:
    """True only if there are that many turns from the first on."""
    tests, turn = [], first
    exist = first.goes_on()
    if step := count > 2 and _step_to_bound(loop):
        counter, bound = map(first.value, loop.condition.operands)
        left = builder.build(llvm.BuildSub, *((bound, counter) if step > 0 else (counter, bound)))
        tests = [builder.compare(Predicate.UGT, left, integer(left.type, (count - 2) * abs(step)))]
    for _ in range(0 if step else count - 2):
        tests.append((turn := turn.next()).goes_on())
    # A turn that does not exist may overflow, so its condition counts only after those before it.
    for test in tests:
        exist = builder.build(llvm.BuildSelect, exist, test, llvm.ConstNull(exist.type))
    return exist


def _hidden(builder: Builder, start: Value) -> Value:
    """If LLVM saw a counter, it would give each address one of its own, in two registers."""
    if start.type.kind != TypeKind.INTEGER or start.type.width not in _REGISTERS:
        return start
    register = _REGISTERS[start.type.width]
    return builder.assembly(f"mov.b{start.type.width} $0, $1;", f"={register},{register}", start)
