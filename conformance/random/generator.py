"""Writes the kernel of a seed: its objects, statements and helpers.

Races are avoided by ownership. A shared array has one element for each work-item, which alone may
touch it. Only between two barriers is an array open: to be read by all, or to have its elements
change owners. Barriers stand only where all work-items arrive together. A counter is updated by
one commutative atomic operation, whose result is not used.
"""

from dataclasses import dataclass, field, replace
from random import Random

from conformance.random import guards
from conformance.random.datatypes import INT, UINT, ULONG, Array, Number, Pointer, Type
from conformance.random.expressions import Expressions
from conformance.random.operations import COMMUTATIVE_ATOMICS
from conformance.random.places import is_punned
from conformance.random.tree import (
    GLOBAL_SIZE,
    GROUP_SIZE,
    Helper,
    Kernel,
    Node,
    block,
    constant,
    space_of,
    variable,
)
from conformance.random.values import EXTENSIONS, Features, Values

PROGRAM_SIZE = 8  # so many seeds in a row have the same options, and can share a program
_STATEMENTS = 9


def options_of(seed: int, features: Features) -> tuple[str, str]:
    random = Random(f"options {seed // PROGRAM_SIZE}")
    level = random.choice(("-O0", "-O1", "-O2", "-O3", "-O3"))
    standard = random.choice(("1.2", "2.0" if features.generic else "1.2", "3.0"))
    return level, f"-cl-std=CL{standard}"


def generate(seed: int, features: Features) -> Kernel:
    return _Generator(seed, features).kernel()


def _own(array: Node, partner: Node | None = None) -> Node:
    """This work-item's element of a shared array, or that of a partner in its group."""
    function = "get_local_id" if space_of(array) == "local" else "get_global_id"
    index = Node("work_item", UINT, (), function)
    if partner:
        index = guards.apply("^", index, partner)
    return Node("element", array.type.element, (array, index))


def _assign(place: Node, value: Node, operator: str = "") -> Node:
    return Node("assign", None, (place, value), operator)


@dataclass
class _Scope:
    writable: list[Node] = field(default_factory=list)
    read_only: list[Node] = field(default_factory=list)
    shared: list[Node] = field(default_factory=list)  # arrays that may be opened here
    counters: list[tuple[Node, str]] = field(default_factory=list)  # with their operations
    jumps: tuple[str, ...] = ()
    result: Type | None = None  # what an early return gives
    depth: int = 0

    def inner(self, **changes: object) -> "_Scope":
        copied = {"writable": list(self.writable), "read_only": list(self.read_only)}
        return replace(self, **{**copied, "depth": self.depth + 1, **changes})


class _Generator:
    def __init__(self, seed: int, features: Features) -> None:
        self._random = Values(seed, features)
        self._is_newer = options_of(seed, features)[1] != "-cl-std=CL1.2"
        self._has_generic = self._is_newer and features.generic
        self._counter_types = (INT, UINT, ULONG) if features.long_atomics else (INT, UINT)
        self._helpers: list[Helper] = []
        self._budget = _STATEMENTS

    def kernel(self) -> Kernel:
        random = self._random

        def array(space: str, element: Type, length: int, stem: str = "") -> Node:
            return variable(Array(element, length), random.name(stem or space[0]), space)

        inputs = [array("global", random.object_type(), GLOBAL_SIZE) for _ in range(2)]
        fixed = [
            variable(random.object_type(), random.name("a")) for _ in range(random.randint(0, 2))
        ]
        if random.chance(0.4):
            space = random.choice(("constant", "global"))
            fixed.append(array(space, random.object_type(), random.randint(2, 12)))
        tables = []
        if random.chance(0.3):
            tables.append(array("constant", random.object_type(), 3, f"{random.prefix}_table"))
        scope = _Scope(list(map(_own, inputs)), fixed + tables, list(inputs))
        local_arrays, body = [], []
        if random.chance(0.5):
            local_arrays.append(tile := array("local", random.object_type(), GROUP_SIZE))
            body.append(_assign(_own(tile), self._in(scope).stored(tile.type.element, 2)))
            scope.writable.append(_own(tile))
            scope.shared.append(tile)
        after = []
        if random.chance(0.3):
            type = random.choice(self._counter_types)
            counters = array(random.choice(("local", "global")), type, GROUP_SIZE)
            operation = random.choice(("add", "sub") if type is ULONG else COMMUTATIVE_ATOMICS)
            scope.counters.append((counters, operation))
            if space_of(counters) == "local":
                local_arrays.append(counters)
                body += [_assign(_own(counters), self._in(scope).stored(type, 0)), Node("barrier")]
                after.append(Node("barrier"))
            else:
                fixed.append(counters)
        body += self._declaration(scope)
        while self._budget > 0:
            body += self._statement(scope)
        results = [x for x in scope.writable if x.op == "variable"] + list(map(_own, local_arrays))
        out = array("global", random.record_of("struct", [x.type for x in results]), GLOBAL_SIZE)
        for index, result in enumerate(results):
            after.append(_assign(Node("field", result.type, (_own(out),), index), result))
        arguments = [(x, random.content(x.type)) for x in inputs + fixed]
        arguments.append((out, bytes(out.type.size)))
        random.shuffle(arguments)
        return Kernel(
            random.prefix,
            tuple(arguments),
            tuple((table, random.literal(table.type)) for table in tables),
            tuple(local_arrays),
            tuple(self._helpers),
            block(*body, *after),
            tuple(name for family in random.extensions for name in EXTENSIONS[family]),
        )

    def _in(self, scope: _Scope) -> Expressions:
        return Expressions(self._random, scope.writable + scope.read_only, self._is_newer)

    def _statement(self, scope: _Scope) -> list[Node]:
        self._budget -= 1
        forms = {self._update: 6, self._declaration: 1 if scope.depth else 4, self._copy: 0.7}
        forms |= {self._pointer: 0.5, self._own_atomic: 0.5}
        if scope.counters:
            forms[self._count] = 3
        if scope.depth < 3 and self._budget > 0:
            forms |= {self._if: 1.2, self._loop: 1.4, self._switch: 0.5, self._call: 2}
            if scope.shared:
                forms[self._exchange] = 4 if scope.depth else 1.2
        if scope.shared and "sub_groups" in self._random.extensions:
            forms[self._collective] = 3
        if scope.jumps:
            forms[self._jump] = 1.5
        form = self._random.choices(list(forms), list(forms.values()))[0]
        return form(scope) or self._update(scope)

    def _block(self, scope: _Scope, most: int = 2) -> Node:
        """Statements whose own variables end up in the objects that outlive them."""
        outer = list(scope.writable)
        body = []
        for _ in range(self._random.randint(1, most)):
            body += self._statement(scope)
        for own in scope.writable[len(outer) :]:
            if own.op == "variable":
                body += self._update(replace(scope, writable=outer), self._in(scope).read(own))
        return block(*body)

    def _declare(self, scope: _Scope, value: Node) -> list[Node]:
        name = self._random.name("v")
        declared = variable(value.type, name)
        is_pointer = isinstance(value.type, Pointer)
        scope.writable.append(
            Node("deref", value.type.target, (declared,)) if is_pointer else declared
        )
        return [Node("declare", None, (value,), name)]

    def _declaration(self, scope: _Scope) -> list[Node]:
        value = self._in(scope).stored(self._random.object_type(), self._random.randint(1, 3))
        return self._declare(scope, value)

    def _update(self, scope: _Scope, value: Node | None = None) -> list[Node]:
        """An assignment. Most keep something of the old value, whose computation so stays live."""
        random, expressions = self._random, self._in(scope)
        root = random.choice(scope.writable)
        place = expressions.places.number(root, writing=True)
        type = place.type
        if value:
            value = expressions.adapt(value, type)
        else:
            value = expressions.number(type, random.randint(1, 2))
        is_builtin = place.op in ("vload", "vload_half")
        is_part = place is not root or root.op == "element"
        if random.chance(0.4 if is_part else 0.05) or (type.is_float and is_punned(place)):
            return [_assign(place, guards.not_nan(value))]
        if type.is_float:
            return [_assign(place, guards.not_nan(guards.apply(random.choice("+-"), place, value)))]
        operator = "^" if type.is_signed else random.choice("^+-")
        if is_builtin:
            return [_assign(place, guards.apply(operator, place, value))]
        return [_assign(place, value, operator)]

    def _copy(self, scope: _Scope) -> list[Node]:
        expressions = self._in(scope)
        place = expressions.places.addressable(self._random.choice(scope.writable))
        if isinstance(place.type, Number):
            return []
        return [_assign(place, expressions.stored(place.type, 1))]

    def _address(self, scope: _Scope, root: Node) -> Node:
        place = self._in(scope).places.addressable(root)
        space = space_of(place)
        if self._has_generic and space != "constant" and self._random.chance(0.7):
            space = "generic"
        return Node("address", Pointer(place.type, space), (place,))

    def _another(self, scope: _Scope, type: Pointer) -> Node | None:
        """A pointer of this type to a writable object, if one turns up."""
        for _ in range(8):
            place = self._in(scope).places.addressable(self._random.choice(scope.writable))
            if place.type is type.target and type.space in ("generic", space_of(place)):
                return Node("address", type, (place,))
        return None

    def _pointer(self, scope: _Scope) -> list[Node]:
        pointer = self._address(scope, self._random.choice(scope.writable))
        if other := self._another(scope, pointer.type):
            pointer = Node("?:", pointer.type, (self._in(scope).test(1), pointer, other))
        declaration = self._declare(scope, pointer)
        others = scope.writable[:-1] + scope.read_only
        return declaration + self._update(_Scope(scope.writable[-1:], others))

    def _atomic(self, scope: _Scope, place: Node, operation: str, result: Type | None) -> Node:
        count = {"inc": 0, "dec": 0, "cmpxchg": 2}.get(operation, 1)
        operands = [self._in(scope).number(place.type, 1) for _ in range(count)]
        template = f"{'atom' if place.type is ULONG else 'atomic'}_{operation}({{}})"
        c11 = self._is_newer and not result and count == 1 and place.type is not ULONG
        if c11 and self._has_generic and self._random.chance(0.6):
            space = space_of(place)
            template = (
                f"atomic_fetch_{operation}_explicit((volatile {space} atomic_{place.type.name} *)"
                "{}, memory_order_relaxed, "
                f"memory_scope_{'device' if space == 'global' else 'work_group'})"
            )
        return Node("atomic", result, (place, *operands), (operation, template))

    def _count(self, scope: _Scope) -> list[Node]:
        counters, operation = self._random.choice(scope.counters)
        return [self._atomic(scope, self._in(scope).places.member(counters), operation, None)]

    def _own_atomic(self, scope: _Scope) -> list[Node]:
        """An atomic on a cell that no other work-item touches, so its result is defined."""
        for root in scope.writable:
            place = self._in(scope).places.addressable(root)
            if place.type in (INT, UINT) and space_of(place) in ("local", "global"):
                operation = self._random.choice((*COMMUTATIVE_ATOMICS, "xchg", "cmpxchg"))
                return self._declare(scope, self._atomic(scope, place, operation, place.type))
        return []

    def _collective(self, scope: _Scope) -> list[Node]:
        """A work-group is so small that it is one sub-group."""
        random = self._random
        name = random.choice(("reduce", "scan_inclusive", "scan_exclusive", "shuffle_xor"))
        type = random.number_type(1)
        if name == "shuffle_xor":
            detail = name, random.randrange(GROUP_SIZE)
        else:
            operation = random.choice(("add", "min", "max"))
            type = type.unsigned if operation == "add" or type.is_float else type
            detail = f"{name}_{operation}", None
        value = self._in(scope).stored(type, 1)
        return self._declare(scope, Node("collective", type, (value,), detail))

    def _if(self, scope: _Scope) -> list[Node]:
        test = self._in(scope).test(2)
        then = self._block(scope.inner(shared=[]))
        otherwise = self._block(scope.inner(shared=[]), 1) if self._random.chance(0.4) else block()
        return [Node("if", None, (test, then, otherwise))]

    def _jump(self, scope: _Scope) -> list[Node]:
        jump = self._random.choice(scope.jumps)
        value = (self._in(scope).stored(scope.result, 1),) if jump == "return" else ()
        return [
            Node("if", None, (self._in(scope).test(1), block(Node(jump, None, value)), block()))
        ]

    def _loop(self, scope: _Scope) -> list[Node]:
        random = self._random
        if scope.shared and random.chance(0.3):
            count, inner = constant(UINT, random.randint(2, 3)), scope.inner()
        else:
            count = guards.with_constant("+", self._in(scope).places.index(5), 1)
            inner = scope.inner(shared=[], jumps=(*scope.jumps, "break", "continue"))
        counter = random.name("i")
        inner.read_only.append(variable(UINT, counter))
        form = random.choice(("for", "for", "do"))
        return [Node("loop", None, (count, self._block(inner, 3)), (counter, form))]

    def _switch(self, scope: _Scope) -> list[Node]:
        random = self._random
        labels = random.sample([*range(5), None], random.randint(2, 4))
        chosen = guards.with_constant("%", self._in(scope).number(UINT, 1), 5)
        cases = []
        for _ in labels:
            case = self._block(scope.inner(shared=[], depth=3), 1)
            cases.append(block(*case.args, Node("break")) if random.chance(0.7) else case)
        return [Node("switch", None, (chosen, *cases), tuple(labels))]

    def _exchange(self, scope: _Scope) -> list[Node]:
        random = self._random
        array = random.choice(scope.shared)
        # A pointer may point into the array.
        kept = [x for x in scope.writable if x.op != "deref" and x != _own(array)]
        inner = scope.inner(writable=kept, shared=[], jumps=())
        if random.chance(0.7):
            other = _own(array, self._in(inner).places.index(GROUP_SIZE))
            inner.read_only.append(other)
            first = self._update(inner, self._in(inner).read(other))
        else:
            other = _own(array, constant(UINT, random.randrange(1, GROUP_SIZE)))
            first = self._update(_Scope([other], kept + inner.read_only))
            inner.writable.append(other)
        rest = self._block(inner, 1).args if random.chance(0.3) else ()
        return [Node("barrier"), *first, *rest, Node("barrier")]

    def _call(self, scope: _Scope) -> list[Node]:
        """A new helper, and one or two calls to it."""
        random = self._random
        inner = _Scope(depth=scope.depth + 1)
        arguments = [
            self._in(scope).stored(random.object_type(), 1) for _ in range(random.randint(1, 2))
        ]
        if scope.shared and random.chance(0.35):
            arguments.append(random.choice(scope.shared))
        elif random.chance(0.7):
            root = random.choice(
                scope.writable + [x for x in scope.read_only if space_of(x) == "constant"]
            )
            arguments.append(self._address(scope, root))
        parameters = []
        for argument in arguments:
            type = argument.type
            space = space_of(argument) if isinstance(type, Array) else "private"
            parameters.append(place := variable(type, random.name("p"), space))
            if isinstance(type, Array):
                inner.shared.append(place)
                place = _own(place)
            elif isinstance(type, Pointer):
                place = Node("deref", type.target, (place,))
            (inner.read_only if space_of(place) == "constant" else inner.writable).append(place)
        helper = self._helper(inner, tuple(parameters))
        calls = self._declare(scope, Node("call", helper.result, tuple(arguments), helper.name))
        if random.chance(0.35):
            again = [self._again(scope, argument) for argument in arguments]
            calls += self._declare(scope, Node("call", helper.result, tuple(again), helper.name))
        return calls

    def _again(self, scope: _Scope, argument: Node) -> Node:
        if isinstance(argument.type, Pointer):
            return self._another(scope, argument.type) or argument
        if isinstance(argument.type, Array):
            return argument
        return self._in(scope).stored(argument.type, 0)

    def _helper(self, scope: _Scope, parameters: tuple[Node, ...]) -> Helper:
        """A helper that returns its arguments by value, as it has changed them."""
        random = self._random
        values = [x for x in scope.writable if x.op == "variable"]
        if len(values) == 1:
            result = values[0]
        else:
            type = random.record_of("struct", [x.type for x in values])
            result = Node("aggregate", type, tuple(values))
        body = self._exchange(scope) if scope.shared else []
        if not scope.shared:
            scope.jumps, scope.result = ("return",), result.type
        body += self._block(scope).args
        attribute = random.choice(
            ("", "static ", "static inline ", *["__attribute__((noinline)) "] * 2)
        )
        name = random.name(f"{random.prefix}_helper")
        body.append(Node("return", None, (result,)))
        self._helpers.append(Helper(name, attribute, result.type, parameters, block(*body)))
        return self._helpers[-1]
