"""Finds the loops of one block, copies their turns, and compares their accesses."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from clkiln.backends.nvidia import spaces
from clkiln.compiler.ir import blocks, llvm, passes
from clkiln.compiler.ir.builder import Builder
from clkiln.compiler.ir.enums import Opcode, Predicate
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module

_RELAXED = 2  # an atomic's ordering
_DIVISIONS = (Opcode.UDIV, Opcode.SDIV, Opcode.UREM, Opcode.SREM)
_ARITHMETIC = ("BinaryOperator", "CastInst", "CmpInst", "SelectInst", "GetElementPtrInst")
_HARMLESS = (
    *(*_ARITHMETIC, "UnaryOperator", "FreezeInst", "ExtractValueInst", "InsertValueInst"),
    *("ExtractElementInst", "InsertElementInst", "ShuffleVectorInst"),
)

_Pair = tuple[Value, Value]


def simple_loops(module: Module, longest: int) -> Iterator["SimpleLoop"]:
    """Those that only compute, load, store and tally. It puts all into LLVM's LCSSA form."""
    module.run_passes("function(infer-address-spaces,loop-simplify,lcssa)")
    for function in module.functions:
        for block in function.blocks:
            branch = llvm.GetBasicBlockTerminator(block)
            targets = branch.successors if branch.is_a("BranchInst") else []
            if len(set(targets)) == 2 and block in targets:
                inside = blocks.instructions(block)[:-1]
                is_simple = len(inside) <= longest and _is_simple(inside)
                if is_simple and (loop := SimpleLoop(module, block, inside)).phis:
                    yield loop


def address_of(access: Value) -> Value:
    return access.operands[-1]


def space_of(access: Value) -> int:
    return address_of(access).address_space


def type_of(access: Value) -> Value:
    return (access if access.opcode == Opcode.LOAD else access.operands[0]).type


def are_apart(module: Module, builder: Builder, accesses: _Pair, addresses: _Pair) -> Value:
    """True only if two accesses share no byte. The low half of each address is enough to tell."""
    low = [builder.build(llvm.BuildPtrToInt, one, module.integer_type(32)) for one in addresses]
    first, second = (module.size_of(type_of(access)) for access in accesses)
    if first == second and all(llvm.GetAlignment(access) >= first for access in accesses):
        return builder.compare(Predicate.NE, *low)
    from_end = builder.build(llvm.BuildAdd, builder.build(llvm.BuildSub, *low), module.int32(first))
    return builder.compare(Predicate.UGE, from_end, module.int32(first + second))


def forbid_unrolling(module: Module, branch: Value) -> None:
    context = module.context
    name = llvm.MDStringInContext(context, b"llvm.loop.unroll.disable")
    node = llvm.MDNodeInContext(context, [name, llvm.MDNodeInContext(context, [name])])
    llvm.ReplaceMDNodeOperandWith(node, 0, llvm.ValueAsMetadata(node))  # as a loop's must
    llvm.SetMetadata(branch, module.metadata_kind("llvm.loop"), node)


@passes.each_function
def keep_outer_loops(module: Module, function: Value) -> None:
    """Unrolled, they would start no load sooner, and have counters for each copy's addresses."""
    graph, kind = blocks.successors(function), module.metadata_kind("llvm.loop")
    latches = blocks.latches(graph)
    for header, loop in blocks.loops(graph).items():
        branches = [llvm.GetBasicBlockTerminator(block) for block in latches[header]]
        if len(loop & latches.keys()) > 1 and not any(
            _says_how_to_unroll(llvm.GetMetadata(one, kind)) for one in branches
        ):
            for branch in branches:
                forbid_unrolling(module, branch)


def _says_how_to_unroll(settings: Value) -> bool:
    names = (llvm.GetMDString(one.operands[0]) for one in settings.operands[1:]) if settings else ()
    return any(name.startswith(b"llvm.loop.unroll") for name in names)


def _is_simple(inside: Sequence[Value]) -> bool:
    """`builtins/atomic.h` puts a barrier for the compiler on each side of an atomic."""
    others = [one for one in inside if not _may_be_reordered(one)]
    before, tallies, after = others[::3], others[1::3], others[2::3]
    return (
        len(before) == len(after)
        and all(map(_is_tally, tallies))
        and all(map(_is_empty_assembly, before + after))
    )


def _is_tally(one: Value) -> bool:
    """An atomic whose result goes unused takes no lock, so later loads may start before it."""
    is_local = one.opcode == Opcode.ATOMIC and one.operands[0].address_space == spaces.LOCAL
    return is_local and not one.users and llvm.GetOrdering(one) == _RELAXED


def _is_empty_assembly(one: Value) -> bool:
    is_assembly = one.opcode == Opcode.CALL and one.callee.is_a("InlineAsm")
    return is_assembly and not llvm.GetInlineAsmAsmString(one.callee)


def _may_be_reordered(instruction: Value) -> bool:
    if instruction.opcode in (Opcode.LOAD, Opcode.STORE):
        return not (llvm.GetVolatile(instruction) or llvm.GetOrdering(instruction))
    if instruction.opcode == Opcode.CALL:
        callee = instruction.operands[-1]
        memory = callee.name.startswith("llvm.") and callee.attribute("memory")
        is_pure = memory and not llvm.GetEnumAttributeValue(memory)
        return bool(is_pure and not callee.attribute("convergent"))
    return instruction.opcode == Opcode.PHI or any(map(instruction.is_a, _HARMLESS))


class SimpleLoop:
    def __init__(self, module: Module, block: Value, inside: Sequence[Value]) -> None:
        self._module, self.block, self.branch = module, block, llvm.GetBasicBlockTerminator(block)
        self.inside = set(inside)
        self.phis = [one for one in inside if one.opcode == Opcode.PHI]
        self.body = list(inside[len(self.phis) :])
        self.condition = self.branch.operands[0]
        (self.exit,) = (target for target in self.branch.successors if target != block)
        self.loads, self.stores = (
            [one for one in self.body if one.opcode == kind] for kind in (Opcode.LOAD, Opcode.STORE)
        )
        self.has_tallies = any(one.opcode == Opcode.ATOMIC for one in self.body)
        self.foreseen = self._without_loads()

    def _without_loads(self) -> set[Value]:
        """What any later turn's value can be computed of, before that turn is known to exist."""
        found = {
            *self.phis,
            *(
                one
                for one in self.body
                if any(map(one.is_a, _ARITHMETIC)) and one.opcode not in _DIVISIONS
            ),
        }
        while lost := {one for one in found if (set(one.operands) & self.inside) - found}:
            found -= lost
        return found

    def foresees(self, value: Value) -> bool:
        return value in self.foreseen or value not in self.inside

    @property
    def settings(self) -> Value:
        """The node with its pragmas, if any."""
        return llvm.GetMetadata(self.branch, self._module.metadata_kind("llvm.loop"))

    @property
    def is_unrolling_settled(self) -> bool:
        return _says_how_to_unroll(self.settings)

    @property
    def has_constant_step(self) -> bool:
        """Whether LLVM can count the turns without a division."""
        counters = [
            phi
            for phi in self.phis
            if {phi, self.next_value(phi)} & set(self.condition.operands) and phi in self.foreseen
        ]
        steps = (self.next_value(phi) for phi in counters)
        return any(step in self.inside and step.operands[-1].is_a("ConstantInt") for step in steps)

    @property
    def entry(self) -> Value:
        (block,) = self.phis[0].incoming.keys() - {self.block}
        return block

    @property
    def results(self) -> list[Value]:
        """The phis through which all later code sees the loop's values."""
        return [one for one in blocks.instructions(self.exit) if one.opcode == Opcode.PHI]

    def new_blocks(self, count: int) -> list[Value]:
        context = self._module.context
        return [llvm.InsertBasicBlockInContext(context, self.block, b"") for _ in range(count)]

    def first_value(self, phi: Value) -> Value:
        return phi.incoming[self.entry]

    def next_value(self, phi: Value) -> Value:
        return phi.incoming[self.block]

    def branch_alike(self, builder: Builder, turn: "Turn", again: Value, out: Value) -> None:
        """Ends a copy of this loop."""
        targets = (again if one == self.block else out for one in self.branch.successors)
        branch = builder.branch(turn.value(self.condition), *targets)
        llvm.SetMetadata(branch, self._module.metadata_kind("llvm.loop"), self.settings)

    def copy_where(self, holds: Callable[[Builder, "Turn"], Value]) -> "SimpleLoop":
        """The copy runs in its place if that holds of the first turn."""
        guard, entry, block, leaving = self.new_blocks(4)
        builder, firsts = Builder(self.branch), {phi: self.first_value(phi) for phi in self.phis}
        builder.go_to(guard)
        builder.branch(holds(builder, Turn(self, builder, firsts)), entry, self.block)
        builder.go_to(entry)
        builder.jump(block)
        builder.go_to(block)
        phis = {phi: builder.build(llvm.BuildPhi, phi.type) for phi in self.phis}
        turn = Turn(self, builder, phis)
        for one in self.body:
            turn.value(one)
        for phi, own in phis.items():
            own.add_incoming(firsts[phi], entry)
            own.add_incoming(turn.value(self.next_value(phi)), block)
        self.branch_alike(builder, turn, block, leaving)
        builder.go_to(leaving)
        for result in self.results:
            result.add_incoming(own := builder.build(llvm.BuildPhi, result.type), leaving)
            own.add_incoming(turn.value(result.operands[0]), block)
        builder.jump(self.exit)
        self.enter_through(guard, {guard: firsts})
        return SimpleLoop(self._module, block, blocks.instructions(block)[:-1])

    def enter_through(self, first: Value, starts: Mapping[Value, Mapping[Value, Value]]) -> None:
        """Puts new blocks in front. `starts` has the phis' values for each that leads into it."""
        llvm.SetSuccessor(llvm.GetBasicBlockTerminator(self.entry), 0, first)
        for phi in self.phis:  # a phi's blocks are fixed, so each is made anew
            builder = Builder(phi)
            fresh = builder.build(llvm.BuildPhi, phi.type)
            fresh.add_incoming(self.next_value(phi), self.block)
            for block, values in starts.items():
                fresh.add_incoming(values[phi], block)
            builder.replace(fresh)


class Turn:
    """One turn of a loop. The builder copies each instruction when its value is first asked for."""

    def __init__(self, loop: SimpleLoop, builder: Builder, starts: Mapping[Value, Value]) -> None:
        self._loop, self._builder, self._values = loop, builder, dict(starts)
        self._before: Turn | None = None

    def next(self) -> "Turn":
        following = Turn(self._loop, self._builder, {})
        following._before = self
        return following

    def value(self, original: Value) -> Value:
        if original in self._loop.inside and original not in self._values:
            if self._before and original.opcode == Opcode.PHI:
                self._values[original] = self._before.value(self._loop.next_value(original))
            else:
                operands = [self.value(operand) for operand in original.operands]
                self._values[original] = self._builder.clone(original, operands)
        return self._values.get(original, original)

    def define(self, original: Value, value: Value) -> None:
        self._values[original] = value

    def goes_on(self) -> Value:
        condition = self.value(self._loop.condition)
        stays = self._loop.branch.successors[0] == self._loop.block
        return condition if stays else self._builder.build(llvm.BuildNot, condition)
