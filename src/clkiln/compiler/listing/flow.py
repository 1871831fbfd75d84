"""The control-flow graph of a kernel and its callees, and the loops in it."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from clkiln.compiler.listing.lines import Listing

Edges = Mapping[int, Sequence[int]]


@dataclass(frozen=True)
class Block:
    index: int
    function: str
    name: str
    first: int  # indices in the listing's lines, both inclusive
    last: int
    successors: tuple[int, ...] = ()
    calls: tuple[str, ...] = ()
    depth: int = 0  # of the loops around it


@dataclass(frozen=True)
class Loop:
    header: int
    blocks: tuple[int, ...]  # with those of inner loops
    depth: int
    parent: int | None  # an index in the graph's loops


@dataclass(frozen=True)
class Graph:
    blocks: tuple[Block, ...]
    loops: tuple[Loop, ...]  # each before those inside it


def graph_of(listing: Listing, kernel: str) -> Graph:
    blocks: list[Block] = []
    for function in listing.functions_of(kernel):
        blocks += blocks_of(listing, function, len(blocks))
    loops = _loops({block.index: block.successors for block in blocks})
    depths = {index: loop.depth for loop in loops for index in loop.blocks}
    return Graph(tuple(replace(b, depth=depths.get(b.index, 0)) for b in blocks), tuple(loops))


def blocks_of(listing: Listing, function: str, base: int = 0) -> list[Block]:
    """The basic blocks of one function, numbered from `base`."""
    lines, indices = listing.lines, listing.functions[function]
    used = {target for index in indices for target in lines[index].targets}
    labels = used.intersection(lines[index].label for index in indices) - {""}
    groups: list[list[int]] = []
    starts: dict[str, int] = {}
    waiting: list[int] = []  # the labels of the next block
    is_open = False
    for index in indices:
        line = lines[index]
        if line.label in labels:
            starts[line.label], is_open = base + len(groups), False
            waiting.append(index)
        if line.opcode:
            if not is_open:
                groups.append(waiting)
                waiting = []
            groups[-1].append(index)
            is_open = line.falls_through and labels.isdisjoint(line.targets)
    end, blocks = base + len(groups), []
    for number, group in enumerate(groups, base):
        last = lines[group[-1]]
        following = [number + 1] if last.falls_through else []
        following += [starts[target] for target in last.targets if target in starts]
        called = [t for index in group for t in lines[index].targets if t not in labels]
        blocks.append(
            Block(
                number,
                function,
                lines[group[0]].label or (function if number == base else f"block {number}"),
                group[0],
                group[-1],
                tuple(dict.fromkeys(successor for successor in following if successor < end)),
                tuple(dict.fromkeys(name for name in called if name in listing.functions)),
            )
        )
    return blocks


def _loops(edges: Edges) -> list[Loop]:
    """A loop is a strongly connected set; inner ones show once its way back in is cut.

    Unlike dominators, this also finds a loop that has several entries.
    """
    predecessors = _reversed(edges)
    loops: list[Loop] = []
    pending: list[tuple[Collection[int], int | None]] = [(edges.keys(), None)]
    while pending:
        nodes, parent = pending.pop()
        inside = {node: [next_ for next_ in edges[node] if next_ in nodes] for node in nodes}
        for members in sorted(_components(inside), key=min):
            if len(members) == 1 and members.isdisjoint(inside[min(members)]):
                continue
            entries = [node for node in members if not members.issuperset(predecessors[node])]
            header = min(entries or members)
            depth = 1 if parent is None else loops[parent].depth + 1
            pending.append((members - {header}, len(loops)))
            loops.append(Loop(header, tuple(sorted(members)), depth, parent))
    return loops


def _reversed(edges: Edges) -> dict[int, list[int]]:
    found: dict[int, list[int]] = {node: [] for node in edges}
    for node, successors in edges.items():
        for successor in successors:
            found[successor].append(node)
    return found


def _components(edges: Edges) -> Iterator[set[int]]:
    """Kosaraju's algorithm."""
    backwards, seen = _reversed(edges), set[int]()
    for node in reversed(_postorder(edges, edges, set())):
        if members := _postorder(backwards, [node], seen):
            yield set(members)


def _postorder(edges: Edges, roots: Iterable[int], seen: set[int]) -> list[int]:
    order: list[int] = []
    stack = [(-1, iter(roots))]
    while stack:
        child = next((node for node in stack[-1][1] if node not in seen), None)
        if child is None:
            order.append(stack.pop()[0])
        else:
            seen.add(child)
            stack.append((child, iter(edges[child])))
    return order[:-1]
