"""Evaluates a kernel's tree in plain Python: the third opinion.

It raises `Undefined` wherever OpenCL allows more than one result, races and divergent barriers
included. That checks the generator, and keeps the shrinker among defined kernels.
"""

import math
from collections.abc import Generator
from typing import NamedTuple

from conformance.random import operations
from conformance.random.datatypes import HALF, UINT, Array, Lanes, Number, Pointer, Type, assemble
from conformance.random.operations import require
from conformance.random.tree import GLOBAL_SIZE, GROUP_SIZE, Kernel, Node, space_of

_MOST_ITERATIONS = 64


class _Memory:
    def __init__(self, data: bytes, space: str = "private") -> None:
        self.data = bytearray(data)
        self.is_shared = space in ("local", "global")
        self.written = bytearray([space != "local"]) * len(data)
        self._accesses: dict[int, set[tuple[int, int, str]]] = {}

    def note(self, start: int, size: int, item: int, barriers: int, kind: str) -> None:
        """Record an access. Unordered ones must all read, or all be one commutative atomic."""
        for byte in range(start, start + size):
            earlier = self._accesses.setdefault(byte, set())
            for other, other_barriers, other_kind in earlier:
                if other != item and (kind != other_kind or kind == "write"):
                    same_group = other // GROUP_SIZE == item // GROUP_SIZE
                    require(same_group and other_barriers != barriers, "a data race")
            earlier.add((item, barriers, kind))


class _Address(NamedTuple):
    memory: _Memory
    offset: int = 0

    def plus(self, offset: int) -> "_Address":
        return _Address(self.memory, self.offset + offset)


Value = Lanes | bytes | _Address  # of a number, an aggregate, a pointer
Run = Generator[Node, None, tuple[str, Value | None] | None]  # yields barriers, returns a jump


def evaluate(kernel: Kernel) -> list[bytes]:
    """The final content of each global buffer."""
    names = {v.detail[0]: _Address(_Memory(data, space_of(v))) for v, data in kernel.arguments}
    for table, content in kernel.tables:
        names[table.detail[0]] = _Address(_Memory(_WorkItem(kernel, 0, {}).value(content)))
    for first in range(0, GLOBAL_SIZE, GROUP_SIZE):
        for array in kernel.local_arrays:
            names[array.detail[0]] = _Address(_Memory(bytes(array.type.size), "local"))
        items = [_WorkItem(kernel, first + i, dict(names)) for i in range(GROUP_SIZE)]
        for item in items:
            item.group = items
        runs = [item.run(kernel.body) for item in items]
        while any(reached := [next(run, None) for run in runs]):
            require(all(node is reached[0] for node in reached), "a divergent barrier")
    buffers = [v.detail[0] for v, _ in kernel.arguments if space_of(v) == "global"]
    return [bytes(names[name].memory.data) for name in buffers]


def _encode(type: Type, value: Value) -> bytes:
    if not isinstance(type, Number):
        return value
    require(not (type.is_float and any(map(math.isnan, value))), "the bits of a NaN")
    return type.encode(value)


def _apply(op: str, type: Number, operand: Number, values: list[Lanes]) -> Lanes:
    if op in ("any", "all"):
        return (int({"any": any, "all": all}[op](lane < 0 for lane in values[0])),)
    if op in ("shuffle", "shuffle2"):
        source = sum(values[:-1], ())
        return tuple(source[index % len(source)] for index in values[-1])
    if op in ("?:", "select"):
        test, yes, no = values if op == "?:" else reversed(values)
        if len(test) == 1:
            return yes if test[0] else no
        return tuple(
            y if t >> type.bits - 1 & 1 else n for t, y, n in zip(test, yes, no, strict=True)
        )
    rows = zip(*(v * type.lanes if len(v) == 1 else v for v in values), strict=True)
    if op in operations.PREDICATES:
        true = 1 if type.lanes == 1 else -1
        return tuple(true if operations.PREDICATES[op](operand, *row) else 0 for row in rows)
    if type.is_float:
        function = operations.ON_FLOATS[op]
        return tuple(operations.to_float(type, function(operand, *row)) for row in rows)
    return tuple(type.wrap(operations.ON_INTEGERS[op](operand, *row)) for row in rows)


class _WorkItem:
    def __init__(self, kernel: Kernel, item: int, names: dict[str, _Address]) -> None:
        self._helpers = {helper.name: helper for helper in kernel.helpers}
        self._item = item
        self._names = names  # no two variables of a kernel have one name
        self._barriers = 0
        self.group: list[_WorkItem] = []
        self._offered: Lanes = ()  # to a sub-group function

    def value(self, node: Node) -> Value:
        op, type, args, detail = node
        match op:
            case "constant":
                return detail
            case "work_item":
                group, local = divmod(self._item, GROUP_SIZE)
                return ({"get_group_id": group, "get_local_id": local}.get(detail, self._item),)
            case "vector":
                lanes = sum(map(self.value, args), ())
                return lanes * type.lanes if len(lanes) == 1 else lanes
            case "aggregate":
                return assemble(type, [_encode(part.type, self.value(part)) for part in args])
            case "convert":
                return tuple(operations.convert(type, x, detail or "") for x in self.value(args[0]))
            case "as":
                return type.decode(_encode(args[0].type, self.value(args[0])))
            case "address":
                return self._address(args[0])
            case "swizzle":
                whole = self.value(args[0])
                return tuple(whole[lane] for lane in detail[1])
            case "vload_half":
                data = self._read(self._address(node), 2 * type.lanes)
                return HALF.with_lanes(type.lanes).decode(data)
            case "variable" | "field" | "element" | "deref" | "byte" | "unaligned" | "vload":
                address = self._address(node)
                if isinstance(type, Pointer | Array):
                    return address
                if isinstance(type, Number):
                    return type.decode(self._read(address, type.lane_size * type.lanes))
                return self._read(address, type.size)
        return _apply(op, type, args[0].type, [self.value(arg) for arg in args])

    def _address(self, place: Node) -> _Address:
        op, type, args, detail = place
        if op == "variable":
            require(detail[0] in self._names, "an undeclared variable")
            return self._names[detail[0]]
        if op == "deref":
            return self.value(args[0])
        if op == "field":
            return self._address(args[0]).plus(args[0].type.offsets[detail])
        (index,) = self.value(args[1])
        if op in ("vload", "vload_half"):
            lane_size = type.lane_size if op == "vload" else 2
            offset, size = (index + detail[0] * type.lanes) * lane_size, type.lanes * lane_size
        else:
            offset, size = index * type.size if op == "element" else index, type.size
        require(0 <= offset <= args[0].type.size - size, "out of bounds")
        return self._address(args[0]).plus(offset)

    def _read(self, address: _Address, size: int, kind: str = "read") -> bytes:
        memory, start = address
        if memory.is_shared:
            memory.note(start, size, self._item, self._barriers, kind)
            require(all(memory.written[start : start + size]), "uninitialised local memory")
        return bytes(memory.data[start : start + size])

    def _write(self, address: _Address, data: bytes, kind: str = "write") -> None:
        memory, start = address
        if memory.is_shared:
            memory.note(start, len(data), self._item, self._barriers, kind)
            memory.written[start : start + len(data)] = b"\1" * len(data)
        memory.data[start : start + len(data)] = data

    def _assign(self, place: Node, value: Value) -> None:
        type = place.type
        if place.op == "swizzle":
            whole = list(self.value(place.args[0]))
            for lane, new in zip(place.detail[1], value, strict=True):
                whole[lane] = new
            return self._assign(place.args[0], tuple(whole))
        if place.op == "vload_half":
            type = HALF.with_lanes(type.lanes)
            value = tuple(operations.convert(type, lane, place.detail[1]) for lane in value)
        return self._write(self._address(place), _encode(type, value))

    def _declare(self, name: str, type: Type, value: Value) -> None:
        by_reference = isinstance(type, Pointer | Array)
        self._names[name] = value if by_reference else _Address(_Memory(_encode(type, value)))

    def _atomic(self, node: Node) -> Lanes:
        place, *operands = node.args
        operation, type, address = node.detail[0], place.type, self._address(place)
        values = [self.value(operand)[0] for operand in operands]
        commutes = node.type is None and operation in operations.COMMUTATIVE_ATOMICS
        kind = operation if commutes else "write"
        old = type.decode(self._read(address, type.size, kind))
        new = type.wrap(operations.ATOMICS[operation](*old, *values))
        self._write(address, type.encode((new,)), kind)
        return old

    def _result(self, node: Node) -> Generator[Node, None, Value]:
        if node.op == "atomic":
            return self._atomic(node)
        if node.op == "collective":
            self._offered = self.value(node.args[0])
            yield node
            values = [item._offered[0] for item in self.group]
            yield node
            own = self._item % GROUP_SIZE
            return (operations.collective(node.type, *node.detail, values, own),)
        if node.op != "call":
            return self.value(node)
        helper = self._helpers[node.detail]
        for parameter, argument in zip(helper.parameters, node.args, strict=True):
            self._declare(parameter.detail[0], parameter.type, self.value(argument))
        jump = yield from self.run(helper.body)
        require(jump and jump[0] == "return", "a helper returns nothing")
        return jump[1]

    def run(self, statement: Node) -> Run:
        op, _, args, detail = statement
        match op:
            case "block":
                for inner in args:
                    if jump := (yield from self.run(inner)):
                        return jump
            case "declare":
                self._declare(detail, args[0].type, (yield from self._result(args[0])))
            case "assign":
                value = Node(detail, args[0].type, args) if detail else args[1]
                self._assign(args[0], self.value(value))
            case "if":
                return (yield from self.run(args[1] if self.value(args[0])[0] else args[2]))
            case "loop":
                return (yield from self._loop(*args, *detail))
            case "switch":
                (chosen,) = self.value(args[0])
                start = next((detail.index(x) for x in (chosen, None) if x in detail), len(detail))
                jump = yield from self.run(Node("block", None, args[1 + start :]))
                return None if jump and jump[0] == "break" else jump
            case "atomic":
                self._atomic(statement)
            case "barrier":
                yield statement
                self._barriers += 1
            case "return" | "break" | "continue":
                return op, self.value(args[0]) if args else None
        return None

    def _loop(self, count: Node, body: Node, counter: str, form: str) -> Run:
        for index in range(_MOST_ITERATIONS):
            if (index or form == "for") and index >= self.value(count)[0]:
                return None
            self._declare(counter, UINT, (index,))
            jump = yield from self.run(body)
            if jump and jump[0] != "continue":
                return None if jump[0] == "break" else jump
        raise operations.Undefined("too long a loop")
