"""Keeps a sub-group's vote in the turn of the loop where the source has it.

To LLVM, code on the way to a `break` is outside the loop. It then runs once, for all the work-items
that left in any turn. A way back into the loop, which is never taken, keeps it inside.

Only the names that clang gives to blocks tell such code from that which follows the loop.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from clkiln.compiler.ir import blocks, builtins, llvm, survey
from clkiln.compiler.ir.blocks import Graph
from clkiln.compiler.ir.builder import Builder
from clkiln.compiler.ir.enums import Predicate
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module

NEEDS_NAMES = b"sub_group_"  # in the source

_NEVER = builtins.mangle("__own_lane_is_inactive", "v")  # in non_uniform.cl
_START = re.compile(r"(for\.cond|while\.cond|while\.body|do\.body)\d*")
_END = re.compile(r"(for|while|do)\.end\d*")
_LABEL = re.compile(r"(?!cleanup\d*$)[^.]+")  # of the source's own

Votes = dict[Value, Value]  # of each block's, the last is enough


@dataclass(eq=False)
class WrittenLoop:
    header: Value
    text: set[Value] = field(default_factory=set)  # its blocks, with those on the way to a `break`
    step: Value | None = None  # where `continue` goes, so that a counted loop stays one


def keep_votes_in_loops(module: Module) -> None:
    for function, votes in votes_by_function(module).items():
        graph = blocks.successors(function)
        if module.is_spir:
            _tie_ways_out(module, graph, votes)
        else:
            add_ways_back(module, graph, votes, named_loops(graph))


def votes_by_function(module: Module) -> dict[Value, Votes]:
    """A call of a function that votes counts as a vote."""
    asking = builtins.declared(module, lambda one: one.asks_who_is_active)
    voting = survey.callers_of(module, asking)
    return {
        function: {
            llvm.GetInstructionParent(one): one
            for one in function.instructions
            if one.is_a("CallInst") and one.callee in voting
        }
        for function in module.definitions
        if function in voting
    }


def add_ways_back(module: Module, graph: Graph, votes: Votes, loops: Sequence[WrittenLoop]) -> None:
    """No header or step of these loops may have a phi."""
    ways = list(_ways_back(graph, votes, loops))
    voting = dict.fromkeys(loop for _, loop in ways)
    joined = {loop: _join_latches(module, graph, loop.header) for loop in voting}
    starts = {loop: llvm.GetFirstInstruction(loop.step or joined[loop]) for loop in voting}
    for block, loop in ways:
        builder = Builder.after(votes[block])
        # A vote itself, so that no compiler learns its answer from another.
        answer = builder.call(module.declare(_NEVER, module.integer_type(32), []), [])
        never = builder.compare(Predicate.NE, answer, module.int32(0))
        _branch(builder, never, starts[loop])


def _tie_ways_out(module: Module, graph: Graph, votes: Votes) -> None:
    """SPIR-V will not have the names. Its reader finds these votes in the loop, and goes on."""
    bodies, loops = blocks.loops(graph), named_loops(graph)
    starts = {loop: llvm.GetFirstInstruction(loop.step or loop.header) for loop in loops}
    for block, loop in list(_ways_back(graph, votes, loops)):
        if block not in bodies.get(loop.header, ()):
            builder = Builder.after(votes[block])
            _branch(builder, never_true(module, builder), starts[loop])


def forget_names(module: Module) -> None:
    """Those that clang kept for `keep_votes_in_loops`. The entry block tells whether it did."""
    for function in module.definitions:
        if function.blocks[0].name == "entry":
            for value in (*function.parameters, *function.blocks, *function.instructions):
                if value.name:
                    value.rename("")


def named_loops(graph: Graph) -> list[WrittenLoop]:
    """Clang's blocks are in the source's order."""
    found, around, left, ahead = [], list[WrittenLoop](), set[WrittenLoop](), set(graph)
    bodies: dict[WrittenLoop, set[Value]] = {}
    for block in graph:
        while around and block not in bodies[around[-1]]:  # one that has no `break` has no end
            around.pop()
        if around and _END.fullmatch(block.name):
            around.pop()
        elif _starts_loop(block):
            steps = (one for one in _latches(graph, block) if one.name.startswith("for.inc"))
            found.append(loop := WrittenLoop(block, step=next(steps, None)))
            around.append(loop)
            bodies[loop] = dominated(graph, block)
        elif _LABEL.fullmatch(block.name):  # a `goto` may have left these
            left |= {loop for loop in around if not _latches(graph, loop.header) & ahead}
        ahead.remove(block)
        for loop in set(around) - left:
            loop.text.add(block)
    return found


def _starts_loop(block: Value) -> bool:
    """The body of a `while` does where its condition is always true, and so has no block."""
    is_tested = any(len(user.operands) == 3 for user in block.users)
    return bool(_START.fullmatch(block.name)) and not (is_tested and "while.body" in block.name)


def dominated(graph: Graph, header: Value) -> set[Value]:
    """The blocks that only it leads to, and itself."""
    return set(graph) - survey.reachable({**graph, header: []}, [next(iter(graph))]) | {header}


def _latches(graph: Graph, header: Value) -> set[Value]:
    return {one for one in dominated(graph, header) if header in graph[one]}


def _ways_back(
    graph: Graph, votes: Votes, loops: Sequence[WrittenLoop]
) -> Iterator[tuple[Value, WrittenLoop]]:
    """Each vote's block, with each loop around it that has turns without that vote."""
    for block in votes:
        for loop in (one for one in loops if block in one.text):
            body = dominated(graph, loop.header) - {block}
            inside = {one: graph[one] if one in body else [] for one in graph}
            if any(loop.header in inside[one] for one in survey.reachable(inside, [loop.header])):
                yield block, loop


def _join_latches(module: Module, graph: Graph, header: Value) -> Value:
    """Two jumps to one header would make two nested loops, with the vote after the inner one."""
    start = llvm.GetFirstInstruction(header)
    joined = llvm.AppendBasicBlockInContext(module.context, start.function, b"")
    builder = Builder(start)
    builder.go_to(joined)
    builder.call(module.intrinsic("llvm.sideeffect"), [])  # or the empty block would go
    builder.jump(header)
    blocks.redirect(map(llvm.GetBasicBlockTerminator, _latches(graph, header)), header, joined)
    return joined


def never_true(module: Module, builder: Builder) -> Value:
    """A test that only the launch can answer. The reader of SPIR-V knows it."""
    group, groups = (
        builder.call(builtins.work_item_function(module, name), [module.int32(0)])
        for name in ("get_group_id", "get_num_groups")
    )
    return builder.compare(Predicate.EQ, group, groups)


def _branch(builder: Builder, never: Value, next_turn: Value) -> None:
    """`next_turn` is an instruction, since another vote may have split its block."""
    rest = llvm.GetInstructionParent(never)
    builder.go_to(blocks.split_before(llvm.GetNextInstruction(never)))
    builder.branch(never, llvm.GetInstructionParent(next_turn), rest)
