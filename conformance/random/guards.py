"""Wraps operands so that an operation on them has one defined result.

A NaN may arise inside an expression, but its bits are never seen: whatever is stored, passed or
bit-cast is first made a number. Guards are left out where the tree shows that they are not needed,
so that a compiler also sees a float instruction's result used directly.
"""

import math

from conformance.random.datatypes import Number
from conformance.random.operations import FORMATS, largest, to_float
from conformance.random.tree import READ_ONLY, Node, constant, space_of

_FINITE, _NOT_NAN, _ANYTHING = range(3)
_PLACES = ("variable", "field", "element", "deref", "vload")


def apply(op: str, *operands: Node) -> Node:
    """An operation whose result has its first operand's type."""
    return Node(op, operands[0].type, operands)


def with_constant(op: str, value: Node, operand: float) -> Node:
    return apply(op, value, constant(value.type, operand))


def bit_cast(type: Number, value: Node) -> Node:
    return value if value.type is type else Node("as", type, (not_nan(value),))


def _is_plain_factor(node: Node) -> bool:
    return node.op == "constant" and all(0 < abs(lane) < math.inf for lane in node.detail)


def _range(node: Node) -> int:
    """What a float expression may give."""
    op, _, args, detail = node
    if op == "constant":
        return _FINITE if all(map(math.isfinite, detail)) else _NOT_NAN
    if op in _PLACES or op == "as" or detail == "checked":
        return _NOT_NAN  # those that may hold other bits went through `checked_load`
    ranges = [_range(arg) for arg in args if arg.type.is_float]
    if op == "convert":
        return max(_NOT_NAN, *ranges) if ranges else _FINITE
    if op in ("fmin", "fmax"):
        return _NOT_NAN if min(ranges) <= _NOT_NAN else _ANYTHING
    if op in ("+", "-") and len(args) == 2:
        return _NOT_NAN if sum(ranges) <= _NOT_NAN else _ANYTHING
    if op in ("*", "/", "fma"):
        is_number = _is_plain_factor(args[1]) or (op != "/" and sum(ranges[:2]) == _FINITE)
        if not is_number or sum(ranges[2:]) != _FINITE:
            return _ANYTHING
        return max(_NOT_NAN, ranges[0])
    return _ANYTHING if op.startswith(("sqrt", "half ")) else max(ranges)


def not_nan(value: Node) -> Node:
    type = value.type
    if isinstance(type, Number) and type.is_float and _range(value) == _ANYTHING:
        return with_constant("fmax", value, -largest(type))
    return value


def checked_load(value: Node) -> Node:
    """Replace NaNs in bits that were not written as this type. `fmax` may keep a signalling one."""
    if not value.type.is_float:
        return value
    is_nan = Node("isnan", value.type.truth, (value,))
    return Node("?:", value.type, (is_nan, constant(value.type, 1.5), value), "checked")


def finite_bits(type: Number, bits: Node) -> Node:
    """Integer bits as a float, with the exponent's lowest bit cleared."""
    cleared = type.unsigned.wrap(~(1 << FORMATS[type.element][0] - 1))
    return bit_cast(type, with_constant("&", bit_cast(type.unsigned, bits), cleared))


def within_range(type: Number, value: Node) -> Node:
    """A float that converts to this integer type under any rounding."""
    low = to_float(value.type, type.lowest or 0.25)
    high = to_float(value.type, type.highest, "_rtz")
    return with_constant("fmin", with_constant("fmax", value, low), high)


def unsigned(op: str, *operands: Node) -> Node:
    """Integer arithmetic as careful code does it, in the unsigned type."""
    type = operands[0].type
    if type.size < 4 and type.lanes == 1:
        return apply(op, *operands)
    return bit_cast(type, apply(op, *(bit_cast(x.type.unsigned, x) for x in operands)))


def can_divide(divisor: Node) -> Node:
    """Whether any number has a quotient by this one."""
    type = divisor.type
    tests = [Node("!=", type.truth, (divisor, constant(type, x))) for x in (0, -1)]
    return apply("&&", *tests) if type.is_signed else tests[0]


def may_be_folded(value: Node) -> bool:
    """Whether a front end might compute it, with no optimiser."""
    if value.op == "variable":
        return space_of(value) in READ_ONLY
    always_evaluated = value.args[:1] if value.op in ("?:", "&&", "||") else value.args
    return value.op != "work_item" and all(map(may_be_folded, always_evaluated))


def halved(value: Node) -> Node:
    """An integer so small that a signed product of two, plus a third, cannot overflow."""
    return with_constant(">>", value, value.type.bits // 2 + 1)


def divisor(value: Node, negative: bool) -> Node:
    """An integer that is neither 0 nor -1."""
    type = value.type
    if value.op == "constant" and not {0, -1} & set(value.detail):
        return value
    if type.is_signed and negative:
        return with_constant("&", with_constant("|", value, type.lowest), -2)
    return with_constant("|", with_constant("&", value, type.highest), 1)
