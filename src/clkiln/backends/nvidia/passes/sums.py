"""Keeps in a register what a loop sums in memory, as in `c[i] += a[j] * b[j]`.

Any load might read `c[i]`, so LLVM stores it on each turn, and no load can start early. Here a copy
of the loop stores nothing, and notes whether a load met such a place. If none did, the sums are
stored after it. Otherwise nothing has happened yet, and the old loop runs from its start.
"""

from collections import defaultdict

from clkiln.backends.nvidia import spaces
from clkiln.backends.nvidia.passes.loops import (
    SimpleLoop,
    Turn,
    address_of,
    are_apart,
    simple_loops,
    space_of,
    type_of,
)
from clkiln.compiler.ir import llvm, survey
from clkiln.compiler.ir.builder import Builder
from clkiln.compiler.ir.enums import Opcode
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module

_LONGEST = 800  # a loop with a known count has been unrolled
_MOST_SUMS = 4
_MOST_FIXED_LOADS = 8  # each takes a register throughout
_MOST_TESTS_FOR_A_STORE = 8
_ELSEWHERE = spaces.LOCAL, spaces.PRIVATE, spaces.CONSTANT


def keep_in_registers(module: Module) -> None:
    for loop in simple_loops(module, _LONGEST):
        can_repeat = loop.stores and not loop.has_tallies
        if can_repeat and (summing := _Summing(module, loop)).is_safe and summing.gains:
            summing.copy()


class _Summing:
    def __init__(self, module: Module, loop: SimpleLoop) -> None:
        self._module, self._loop = module, loop
        self._sums = {address_of(one): one for one in loop.stores}
        self._own = [one for one in loop.loads if address_of(one) in self._sums]
        others = [
            one for one in loop.loads if one not in self._own and space_of(one) not in _ELSEWHERE
        ]
        self._fixed_loads = [one for one in others if address_of(one) not in loop.inside]
        self._moving_loads = [one for one in others if address_of(one) in loop.inside]
        users = defaultdict(list, {one: one.users for one in loop.inside})
        self._doubtful = survey.reachable(users, self._own + self._moving_loads)

    @property
    def is_safe(self) -> bool:
        """A stale value must neither keep the copy from ending nor lead a load astray."""
        loop = self._loop
        led = [one for one in loop.loads if address_of(one) in self._doubtful]
        return (
            loop.condition not in self._doubtful
            and loop.inside.isdisjoint(self._sums)
            and all(
                type_of(one) == type_of(self._sums[address_of(one)])
                for one in (*self._own, *loop.stores)
            )
            and all(
                space_of(one) == spaces.GLOBAL
                for one in (*loop.stores, *self._fixed_loads, *self._moving_loads)
            )
            and all(one in self._moving_loads and self._fits_a_sum(one) for one in led)
        )

    def _fits_a_sum(self, load: Value) -> bool:
        """Once a load has met a sum, one with a doubtful address reads the first sum instead."""
        accesses = load, self._loop.stores[0]
        own, sums = (self._module.size_of(type_of(one)) for one in accesses)
        return own <= sums and llvm.GetAlignment(load) <= llvm.GetAlignment(accesses[1])

    @property
    def gains(self) -> bool:
        tests = len(self._moving_loads) * len(self._sums)
        return (
            len(self._sums) <= _MOST_SUMS
            and len(self._fixed_loads) <= _MOST_FIXED_LOADS
            and tests <= _MOST_TESTS_FOR_A_STORE * len(self._loop.stores)
        )

    def copy(self) -> None:
        loop, builder = self._loop, Builder(self._loop.branch)
        firsts = {phi: loop.first_value(phi) for phi in loop.phis}
        guard, start, running, ended, storing = loop.new_blocks(5)
        builder.go_to(guard)
        apart = so_far = llvm.ConstAllOnes(loop.condition.type)
        for one in (*self._fixed_loads, *self._sums.values()):
            apart = self._also_apart(builder, apart, one, address_of(one))
        builder.branch(apart, start, loop.block)

        builder.go_to(start)
        fixed = {one: builder.clone(one, one.operands) for one in self._fixed_loads}
        initial = {place: _load_for(builder, store) for place, store in self._sums.items()}
        builder.jump(running)

        builder.go_to(running)
        entering = firsts | initial | {loop.branch: so_far}
        phis = {key: builder.build(llvm.BuildPhi, one.type) for key, one in entering.items()}
        turn = Turn(loop, builder, fixed | {phi: phis[phi] for phi in loop.phis})
        sums = {place: phis[place] for place in self._sums}
        apart = self._run(builder, turn, sums, phis[loop.branch])
        again = {phi: turn.value(loop.next_value(phi)) for phi in loop.phis}
        for key, value in (again | sums | {loop.branch: apart}).items():
            phis[key].add_incoming(entering[key], start)
            phis[key].add_incoming(value, running)
        loop.branch_alike(builder, turn, running, ended)

        builder.go_to(ended)
        builder.branch(apart, storing, loop.block)
        builder.go_to(storing)
        for place, store in self._sums.items():
            builder.clone(store, [sums[place], place])
        builder.jump(loop.exit)
        for phi in loop.results:
            phi.add_incoming(turn.value(phi.operands[0]), storing)
        loop.enter_through(guard, {guard: firsts, ended: firsts})

    def _run(self, builder: Builder, turn: Turn, sums: dict[Value, Value], apart: Value) -> Value:
        """Builds one turn and updates the sums. Returns whether no load has met one so far."""
        for one in self._loop.body:
            if one.opcode == Opcode.STORE:
                sums[address_of(one)] = turn.value(one.operands[0])
            elif one in self._own:
                turn.define(one, sums[address_of(one)])
            elif one in self._moving_loads:
                address = turn.value(address_of(one))
                if address_of(one) in self._doubtful:
                    harmless = address_of(self._loop.stores[0])
                    address = builder.build(llvm.BuildSelect, apart, address, harmless)
                turn.define(one, builder.clone(one, [address]))
                apart = self._also_apart(builder, apart, one, address)
            else:
                turn.value(one)
        return apart

    def _also_apart(self, builder: Builder, apart: Value, access: Value, address: Value) -> Value:
        for place, store in self._sums.items():
            if store != access:
                differ = are_apart(self._module, builder, (access, store), (address, place))
                apart = builder.build(llvm.BuildAnd, apart, differ)
        return apart


def _load_for(builder: Builder, store: Value) -> Value:
    load = builder.build(llvm.BuildLoad2, type_of(store), address_of(store))
    llvm.SetAlignment(load, llvm.GetAlignment(store))
    return load
