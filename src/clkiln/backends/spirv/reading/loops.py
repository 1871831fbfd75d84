"""Tells `convergence` which blocks are a loop's text.

Those that lead back to its header always are. Of the ways out, a module tells by an OpLoopMerge,
or by the order and names of blocks that no optimiser has touched. An optimiser leaves the same
module whether a vote stood before a `break` or after the loop.
"""

from collections.abc import Mapping

from clkiln.backends.spirv import names
from clkiln.compiler.formats import spirv
from clkiln.compiler.formats.spirv import Op
from clkiln.compiler.ir import blocks, convergence, llvm, survey
from clkiln.compiler.ir.blocks import Graph
from clkiln.compiler.ir.convergence import WrittenLoop
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module


def with_merges_named(data: bytes) -> tuple[bytes, dict[str, str]]:
    """The translator keeps only the hints of an OpLoopMerge. Also gives each header's merge."""
    merges, block = {}, 0
    for opcode, operands in spirv.instructions(data):
        if opcode == Op.LABEL:
            block = operands[0]
        elif opcode == Op.LOOP_MERGE:
            merges[block] = operands[0]
    given = {one: f"label.{one}" for one in (*merges, *merges.values())}
    return names.with_names(data, given), {given[one]: given[merges[one]] for one in merges}


def keep_votes(module: Module, merges: Mapping[str, str]) -> None:
    for function, votes in convergence.votes_by_function(module).items():
        loops = _written_loops(function, merges)
        if any(loop.text & votes.keys() for loop in loops):
            function.remove_attribute("optnone")
            module.run_passes_on(function, "reg2mem")  # `convergence` knows no phi
            convergence.add_ways_back(module, blocks.successors(function), votes, loops)


def _written_loops(function: Value, merges: Mapping[str, str]) -> list[WrittenLoop]:
    graph = blocks.successors(function)
    bodies, latches = blocks.loops(graph), blocks.latches(graph)
    is_unoptimised = any(map(_could_be_register, function.stack_slots))
    named = convergence.named_loops(graph) if is_unoptimised else []
    loops = []
    for header in graph:
        if not (body := bodies.get(header)) or next(iter(graph)) in body:
            continue
        merge = next((one for one in graph if one.name == merges.get(header.name)), header)
        if merge not in body:
            text = set(graph) - survey.reachable({**graph, header: []}, [merge])
        else:
            text = _by_order(graph, header, body) if is_unoptimised else set()
            text = next((loop.text for loop in named if loop.header == header), text)
        latch, *others = latches[header]
        is_shared = any(latch in inner < body for inner in bodies.values())
        step = None if others or is_shared or latch == header else latch
        loops.append(WrittenLoop(header, body | text & convergence.dominated(graph, header), step))
    return loops


def _could_be_register(slot: Value) -> bool:
    """Any optimiser starts with such a variable."""

    def is_plain(user: Value) -> bool:
        is_access = user.is_a("LoadInst") or (user.is_a("StoreInst") and user.operands[0] != slot)
        return is_access and not llvm.GetVolatile(user)

    return bool(slot.users) and all(map(is_plain, slot.users))


def _by_order(graph: Graph, header: Value, body: set[Value]) -> set[Value]:
    """All up to the loop's last block, unless code that follows the loop may be among it.

    Inlining joins each block to one that only it leads to, and so the loop's end to a lone `break`.
    It has not if such a pair is left, or if the loop's test leads to an end that is in its place.
    """
    order, earlier = list(graph), blocks.predecessors(graph)
    end = max(map(order.index, body)) + 1
    text = set(order[order.index(header) : end])
    has_pair = any(len(graph[one]) == 1 and earlier[graph[one][0]] == [one] for one in text)
    has_end = any(body.intersection(earlier[one]) for one in order[end : end + 1])
    return text if has_pair or has_end else set()
