"""Versions of a kernel for some launches, where a driver's optimiser comes after ours.

That cannot be kept from folding or fusing. So a version gets only the facts that give it no new
occasion to: no constant for an approximate function, and no product for a sum.
"""

from collections import defaultdict
from collections.abc import Sequence

from clkiln.backends.spirv.steps import IR
from clkiln.compiler.ir import blocks, builtins, llvm, passes, survey
from clkiln.compiler.ir.builder import Builder
from clkiln.compiler.ir.enums import Opcode, TypeKind
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module
from clkiln.compiler.ir.passes import lowering, speed
from clkiln.compiler.ir.versions import floats, making
from clkiln.compiler.ir.versions.floats import NoVersion
from clkiln.compiler.ir.versions.making import Made, VersionOrder
from clkiln.compiler.versions import WorkOn
from clkiln.compiler.work import Work

_EXACT = (
    *("fabs", "fmin", "fmax", "min", "max", "clamp", "fma", "floor", "ceil", "rint", "round"),
    *("trunc", "copysign", "select", "bitselect", "is", "shuffle", "convert_", "signbit", "step"),
    *("vload", "vstore", "read_image", "write_image", "llvm.fma.", "llvm.fabs.", "atom"),
)
_MULTIPLY_ADD = "mad", "llvm.fmuladd."
_PASSING_ON = (
    *("PHINode", "SelectInst", "UnaryOperator", "BitCastInst", "FreezeInst"),
    *("ExtractElementInst", "InsertElementInst", "ShuffleVectorInst"),
    *("ExtractValueInst", "InsertValueInst"),
)
_NEED_EVERY_OPERAND = Opcode.ADD, Opcode.SUB, Opcode.XOR
_QUALIFIERS = "kernel_arg_type_qual"


def make(work_on: WorkOn, work: Work, orders: Sequence[VersionOrder]) -> Made:
    return work.with_llvm(_make, work.stage(IR), orders)


def _make(ir: bytes, orders: Sequence[VersionOrder]) -> Made:
    return making.make(Module.parse(ir), orders, _specialise)


def _specialise(module: Module, order: VersionOrder) -> None:
    floats.refuse_flags(module, floats.REORDERS)
    trial = making.alone(module, order.name)
    making.inline_helpers(trial)
    trial.run_passes("function(sroa)")
    flow = _ValueFlow(trial.function(order.name))
    if flow.brings_constant_to_approximation(order):
        order = order._replace(values={}, multiples={}, group=None, zero_offset=False)
    if flow.brings_product_to_sum() or flow.brings_constant_to_approximation(order):
        raise NoVersion("the driver might then round its floating point in another way")
    pipeline = [
        *making.stating(order),
        lowering(_declare_restrict, order),
        speed(_state_zero_offset).when(order.zero_offset),
    ]
    passes.run(module, pipeline)


def _declare_restrict(module: Module, order: VersionOrder) -> None:
    """The translator takes it from the source's words."""
    kernel = module.function(order.name)
    words = list(map(str, module.metadata(kernel, _QUALIFIERS)))
    for index in order.unaliased:
        words[index] = " ".join(dict.fromkeys([*words[index].split(), "restrict"]))
    module.set_metadata(kernel, _QUALIFIERS, words)


def _state_zero_offset(module: Module) -> None:
    for call in builtins.calls(module, lambda builtin: builtin.name == "get_global_offset"):
        Builder(call).replace(llvm.ConstNull(call.type))


def _is_approximate(one: Value) -> bool:
    name = builtins.called(one).name
    is_function = name and not name.startswith((*_EXACT, *_MULTIPLY_ADD))
    return one.opcode == Opcode.FDIV or bool(is_function and floats.is_float(one))


def _objects(pointer: Value) -> set[Value]:
    """The arguments and variables that it may point into."""
    found, pending = {pointer}, [pointer]
    while pending:
        parts = one.operands if (one := pending.pop()).is_a("User") else []
        fresh = {part for part in parts if part.type.kind == TypeKind.POINTER} - found
        found |= fresh
        pending += fresh
    return found


class _ValueFlow:
    """Where a kernel's values come from, also by way of memory."""

    def __init__(self, kernel: Value) -> None:
        self._parameters = kernel.parameters
        self._instructions = instructions = list(kernel.instructions)
        stored = defaultdict(list)
        for one in self._instructions:
            if one.opcode == Opcode.STORE or builtins.called(one).name.startswith("vstore"):
                for place in self._memory(one):
                    stored[place].append(one)
        graph, order = blocks.successors(kernel), {one: at for at, one in enumerate(instructions)}
        later = {block: survey.reachable(graph, graph[block]) for block in graph}

        def precedes(store: Value, load: Value) -> bool:
            first, second = map(llvm.GetInstructionParent, (store, load))
            return second in later[first] or (first == second and order[store] < order[load])

        self._forwarded = {
            one: [
                store.operands[0]
                for place in self._memory(one)
                for store in stored[place]
                if precedes(store, one)
            ]
            for one in self._instructions
            if one.opcode == Opcode.LOAD or builtins.called(one).name.startswith("vload")
        }

    @staticmethod
    def _memory(access: Value) -> list[Value]:
        pointer = access.operands[-2 if access.is_a("CallInst") else -1]
        return [
            one
            for one in _objects(pointer)
            if any(map(one.is_a, ("Argument", "AllocaInst", "GlobalVariable")))
        ]

    def brings_product_to_sum(self) -> bool:
        """Other than directly, as it does in the general kernel."""
        sums = (one for one in self._instructions if one.opcode in (Opcode.FADD, Opcode.FSUB))
        pending = [part for one in sums for term in one.operands for part in self._before(term)]
        seen = set(pending)
        while pending:
            if (one := pending.pop()).opcode == Opcode.FMUL or _is_approximate(one):
                return True
            fresh = set(self._before(one)) - seen
            seen |= fresh
            pending += fresh
        return False

    def _before(self, one: Value) -> list[Value]:
        return one.operands if any(map(one.is_a, _PASSING_ON)) else self._forwarded.get(one, [])

    def brings_constant_to_approximation(self, order: VersionOrder) -> bool:
        known = {self._parameters[index] for index in (*order.values, *order.multiples)}
        has_numbers = bool(known or order.group)
        while fresh := {
            one
            for one in self._instructions
            if one not in known and self._may_fold(one, known, order, has_numbers)
        }:
            known |= fresh
        approximations = filter(_is_approximate, self._instructions)
        return any(part in known for one in approximations for part in one.operands)

    def _may_fold(
        self, one: Value, known: set[Value], order: VersionOrder, has_numbers: bool
    ) -> bool:
        """Every function is exact for zero, with which most sums start."""

        def is_telling(value: Value) -> bool:
            is_zero = value.is_a("Constant") and floats.is_float(value) and llvm.IsNull(value)
            return value in known or (floats.is_literal(value) and not is_zero)

        name = builtins.called(one).name
        if one in self._forwarded:
            is_table = any(place.is_a("GlobalVariable") for place in self._memory(one))
            is_indexed = any(part in known for part in one.operands)
            return (is_table and is_indexed) or any(map(is_telling, self._forwarded[one]))
        if name.startswith("get_"):
            about_offset = order.zero_offset and name == "get_global_offset"
            return about_offset or bool(order.group and "local" in name)
        if one.opcode in (Opcode.PHI, Opcode.SELECT):
            arms = one.operands[one.opcode == Opcode.SELECT :]
            return has_numbers and any(map(is_telling, arms))
        variables = [part for part in one.operands if not part.is_a("Constant")]
        needs_all = floats.is_float(one) or one.opcode in _NEED_EVERY_OPERAND
        return bool(variables) and (all if needs_all else any)(part in known for part in variables)
