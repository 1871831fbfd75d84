"""Random expressions of a given type, each with one defined value."""

from collections.abc import Sequence

from conformance.random import guards
from conformance.random.datatypes import (
    BOOL,
    INT,
    UINT,
    ULONG,
    WIDTHS,
    Array,
    Number,
    Type,
    integer,
    parts,
)
from conformance.random.guards import apply, bit_cast, not_nan, with_constant
from conformance.random.operations import ROUNDINGS
from conformance.random.places import Places, is_punned, swizzle
from conformance.random.tree import Node, constant, space_of
from conformance.random.values import CXX, Values

_COMPARISONS = ("==", "!=", "<", "<", "<=", ">", ">", ">=")
_FLOAT_COMPARISONS = ("isequal", "isnotequal", "isless", "isgreaterequal", "islessgreater")
_FLOAT_CLASSES = ("isnan", "isinf", "isfinite", "isnormal", "signbit", "signbit")
_BUILTINS = {
    **dict.fromkeys(("clz", "ctz", "popcount", "abs"), 1),
    **dict.fromkeys(("abs_diff", "add_sat", "sub_sat", "hadd", "rhadd", "min", "max"), 2),
    **dict.fromkeys(("mul_hi", "rotate", "mul24", "upsample"), 2),
    **dict.fromkeys(("mad_sat", "mad_hi", "mad24", "bitselect", "clamp"), 3),
}


class Expressions:
    """Expressions over the objects that can be read at one point of a kernel."""

    def __init__(
        self,
        random: Values,
        readable: list[Node],
        unsure: Sequence[Node] = (),
        ids: Sequence[str] = ("get_global_id", "get_local_id"),
    ) -> None:
        self._random = random
        self._readable = readable
        self._unsure = unsure
        self._ids = ids
        self.places = Places(random, self._any_uint)

    def _any_uint(self) -> Node:
        numbers = [x for x in self._readable if isinstance(x.type, Number) and not x.type.is_float]
        numbers = [x for x in numbers if x not in self._unsure]
        if numbers and self._random.chance(0.7):
            return self.adapt(self._random.choice(numbers), UINT)
        return Node("work_item", UINT, (), self._random.choice(self._ids))

    def stored(self, type: Type, depth: int) -> Node:
        """A value that may be stored or passed: it holds no NaN."""
        if isinstance(type, Number):
            return not_nan(self.number(type, depth))
        whole = [x for x in self._readable if x.type is type]
        if self._random.standard == CXX:  # whose copy constructors take nothing `constant`
            whole = [x for x in whole if space_of(x) != "constant"]
        if whole and not isinstance(type, Array) and self._random.chance(0.7):
            first, second = self._random.choices(whole, k=2)
            return first if first is second else Node("?:", type, (self.test(1), first, second))
        depth = min(depth, 0 if isinstance(type, Array) else 1)
        return Node("aggregate", type, tuple(self.stored(part, depth) for _, part in parts(type)))

    def number(self, type: Number, depth: int) -> Node:
        if depth <= 0:
            return self._leaf(type)
        if type is BOOL:
            return self._bool(depth)
        arithmetic = self._float_operation if type.is_float else self._integer_operation
        forms = {arithmetic: 10, self._conversion: 2, self._bits: 2.5, self._choice: 1}
        if not type.is_float:
            forms |= {self._builtin: 4, self._truth: 0.7, self._guarded_quotient: 0.6}
        if "bits" in self._random.extensions and not type.is_float:
            forms |= {self._bit_field: 3, self._dot_product: 1}
        if "halves" in self._random.extensions and type.element == "float":
            forms[self._in_half] = 6
        if type.lanes > 1:
            forms |= {self._vector: 1.2, self._shuffle: 0.4}
        return self._random.choices(list(forms), list(forms.values()))[0](type, depth - 1)

    def test(self, depth: int) -> Node:
        """A condition for a branch."""
        flags = [x for x in self._readable if x.type is BOOL]
        if flags and self._random.chance(0.4):
            return self._random.choice(flags)
        if self._random.chance(0.2):
            tested = self._comparison(self._random.number_type(self._random.choice((2, 3, 4))), 0)
            return Node(self._random.choice(("any", "all")), INT, (tested,))
        return self._comparison(self._random.number_type(1), depth - 1)

    def often_zero(self, type: Number, depth: int) -> Node:
        small = with_constant("&", self.number(type, depth), self._random.choice((1, 3, 3, 0x42)))
        return with_constant("-", small, 1) if self._random.chance(0.3) else small

    def read(self, root: Node) -> Node:
        place = self.places.number(root, writing=False)
        return guards.checked_load(place) if is_punned(place) else place

    def adapt(self, value: Node, type: Number) -> Node:
        """Any number as this type."""
        if value.type.lanes not in (1, type.lanes):
            value = swizzle(self._random, value, type.lanes)
        if value.type.element != type.element:
            value = self._convert(value, type.with_lanes(value.type.lanes), plainly=0.9)
        return value if value.type is type else Node("vector", type, (value,))

    def _leaf(self, type: Number) -> Node:
        random = self._random
        if random.chance(0.1):
            return random.literal(type)
        if not self._readable or random.chance(0.03):
            return self.adapt(Node("work_item", UINT, (), random.choice(self._ids)), type)
        fitting = [root for root in self._readable if root.type is type]
        if fitting and random.chance(0.6):
            return random.choice(fitting)
        return self.adapt(self.read(random.choice(self._readable)), type)

    def _operands(self, type: Number, depth: int, count: int) -> list[Node]:
        operands = [self.number(type, depth)]
        for _ in range(count - 1):
            if self._random.chance(0.35):
                operands.append(self._random.literal(type))
            else:
                operands.append(self.number(type, self._random.randint(0, depth)))
        return operands

    def _convert(self, value: Node, type: Number, plainly: float) -> Node:
        random, source = self._random, value.type
        if type is BOOL and random.chance(0.7):  # or nearly all would be true
            value = Node(">", INT, (value, random.literal(source)))
        if BOOL in (source, type):
            return Node("convert", type, (value,))
        plain = random.chance(plainly)
        suffix = ""
        if source.is_float and not type.is_float:
            if plain and random.chance(0.6):  # most floats would saturate, and lose their value
                return self.adapt(bit_cast(source.signed, value), type)
            if random.chance(0.5):
                suffix = "_sat"
            else:
                value = guards.within_range(type, value)
        elif not type.is_float and not plain:
            suffix = "_sat"
        if (source.is_float or type.is_float) and not plain:
            suffix += random.choice(list(ROUNDINGS))
        is_cast = not suffix and type.lanes == 1 and random.chance(0.8)
        return Node("convert", type, (value,), None if is_cast else suffix)

    def _bool(self, depth: int) -> Node:
        random = self._random
        if random.chance(0.3):
            return apply(random.choice("&|^"), *self._operands(BOOL, depth - 1, 2))
        if random.chance(0.2):
            return Node("convert", BOOL, (self.often_zero(ULONG, depth - 1),))
        return Node("convert", BOOL, (self.test(depth),))

    def _conversion(self, type: Number, depth: int) -> Node:
        if self._random.chance(0.12):
            return self.adapt(self.number(BOOL, depth + 1), type)
        value = self.number(self._random.number_type(type.lanes), depth)
        return self._convert(value, type, plainly=0.4)

    def _bits(self, type: Number, depth: int) -> Node:
        """The bits of another type: all of them, or for an integer some of them."""
        random = self._random
        if not type.is_float and random.chance(0.5):
            value = self.number(random.number_type(type.lanes), depth + 1)
            return self.adapt(bit_cast(value.type.unsigned, value), type)
        source = type.signed if type.lanes == 3 else random.same_size(type.size)
        if random.chance(0.2):
            source = source.unsigned if type.is_float else source
            data = random.content(type if type.is_float else source)
            return bit_cast(type, Node("constant", source, (), source.decode(data)))
        value = self.number(source, depth)
        return guards.finite_bits(type, value) if type.is_float else bit_cast(type, value)

    def _choice(self, type: Number, depth: int) -> Node:
        yes, no = self._operands(type, depth, 2)
        if self._random.chance(0.4):
            mask = self._random.choice((type.signed, type.unsigned))
            test = self._truth(mask, 0) if type.lanes == 1 else self.number(mask, depth)
            return apply("select", no, yes, test)
        by_lane = type.lanes > 1 and self._random.chance(0.6)
        return Node("?:", type, (self._comparison(type, 0) if by_lane else self.test(1), yes, no))

    def _comparison(self, type: Number, depth: int) -> Node:
        random = self._random
        if random.chance(0.15):
            op = random.choice(("&&", "||", "!"))
            return apply(op, *(self._comparison(type, 0) for _ in range(1 if op == "!" else 2)))
        if type.is_signed and not type.is_float and random.chance(0.12):  # a test for overflow
            value = self.number(type, depth)
            op = random.choice("+-*")
            moved = apply(op, value, random.literal(type) if op != "-" else self._leaf(type))
            return Node(
                random.choice("<>"), type.truth, (moved, random.choice((value, constant(type, 0))))
            )
        if type.is_float and random.chance(0.25):
            op, value = random.choice(_FLOAT_CLASSES), self.number(type, depth)
            return Node(op, type.truth, (not_nan(value) if op == "signbit" else value,))
        ops = _COMPARISONS
        if type.is_float and random.chance(0.3):
            ops = (*_FLOAT_COMPARISONS, "isordered", "isunordered")
        return Node(random.choice(ops), type.truth, tuple(self._operands(type, depth, 2)))

    def _truth(self, type: Number, depth: int) -> Node:
        return self.adapt(self._comparison(self._random.number_type(type.lanes), depth), type)

    def _guarded_quotient(self, type: Number, depth: int) -> Node:
        """Of a vector, every lane is divided."""
        divisor = self.often_zero(type, 0)
        quotient = apply(self._random.choice("/%"), self.number(type, depth), divisor)
        if not self._random.features.constant_quotients and guards.may_be_folded(quotient):
            divisor = guards.divisor(divisor, negative=False)
            quotient = apply(quotient.op, quotient.args[0], divisor)
        return Node("?:", type, (guards.can_divide(divisor), quotient, self._leaf(type)))

    def _vector(self, type: Number, depth: int) -> Node:
        pieces, left = [], type.lanes
        while left:
            sizes = [n for n in WIDTHS if n <= left and n < type.lanes]
            lanes = self._random.choices(sizes, sizes)[0]
            pieces.append(self.number(type.with_lanes(lanes), 0 if pieces else depth))
            left -= lanes
        return Node("vector", type, tuple(pieces))

    def _shuffle(self, type: Number, depth: int) -> Node:
        random = self._random
        source = type.with_lanes(random.choice((2, 4, 4, 8)))
        if type.lanes == 3 or random.chance(0.4):
            return swizzle(random, self.number(source, depth), type.lanes)
        sources = self._operands(source, depth, random.randint(1, 2))
        mask = random.literal(type.unsigned) if random.chance(0.6) else self._leaf(type.unsigned)
        return Node("shuffle" if len(sources) == 1 else "shuffle2", type, (*sources, mask))

    def _integer_operation(self, type: Number, depth: int) -> Node:
        random = self._random
        if random.chance(0.08):
            value = self.number(type, depth)
            return apply(random.choice("~-"), value)
        op = random.choice(("+", "+", "-", "-", "*", "*", "^", "^", "&", "|", "<<", ">>", "/", "%"))
        a, b = self._operands(type, depth, 2)
        if type.lanes > 1 and random.chance(0.2):
            b = self._leaf(type.with_lanes(1))
        if op in "/%":
            b = guards.divisor(b, negative=random.chance(0.3))
            if op == "/" and b.op != "constant":  # or most quotients would be 0 or 1
                b = guards.divisor(guards.halved(b), negative=False)
        if type is ULONG and op not in ("<<", ">>") and random.chance(0.5):
            return Node(op, type, (a, b), "ULL")  # the same whether that has 64 bits or 128
        if op not in "+-*":
            return apply(op, a, b)
        if type.is_signed and random.chance(0.2):
            return apply(op, guards.halved(a), guards.halved(b))
        return guards.unsigned(op, a, b) if random.chance(0.3) else apply(op, a, b)

    def _builtin(self, type: Number, depth: int) -> Node:
        op = self._random.choice(list(_BUILTINS))
        if op == "upsample" and type.bits > 8:
            high = integer(type.bits // 2, type.is_signed, type.lanes)
            return Node(op, type, (self.number(high, depth), self._leaf(high.unsigned)))
        is_old = self._random.standard == "CL1.2"
        lacking = (op == "ctz" and is_old) or (op.endswith("24") and type.bits != 32)
        if lacking or op == "upsample":
            return self._builtin(type, depth)
        operands = self._operands(type, depth, _BUILTINS[op])
        if op in ("abs", "abs_diff"):
            return bit_cast(type, Node(op, type.unsigned, tuple(operands)))
        if op.endswith("24") or (op == "mad_hi" and type.is_signed):
            operands = list(map(guards.halved, operands))
        if op == "clamp":
            middle = self._random.literal(type)
            operands[1:] = apply("min", operands[1], middle), apply("max", operands[2], middle)
        return apply(op, *operands)

    def _bit_field(self, type: Number, depth: int) -> Node:
        random = self._random
        op = random.choice(("insert", "extract_signed", "extract_unsigned", ""))
        operands = self._operands(type, depth, 2 if op == "insert" else 1)
        if not op:
            return apply("bit_reverse", *operands)
        offset = random.randint(0, type.bits)
        place = [constant(UINT, offset), constant(UINT, random.randint(0, type.bits - offset))]
        if random.chance(0.5):
            place = [with_constant("%", self._leaf(UINT), type.bits // 2 + 1) for _ in place]
        result = {"insert": type, "extract_signed": type.signed}.get(op, type.unsigned)
        return bit_cast(type, Node(f"bitfield_{op}", result, (*operands, *place)))

    def _dot_product(self, type: Number, depth: int) -> Node:
        signs = self._random.choice(("uu", "ss", "us", "su"))
        result, operands = UINT if signs == "uu" else INT, self._operands(UINT, depth, 2)
        if saturates := self._random.chance(0.4):
            operands.append(self._leaf(result))
        name = f"dot{'_acc_sat' * saturates}_4x8packed_{signs}_{result.name}"
        return self.adapt(Node(name, result, tuple(operands)), type)

    def _in_half(self, type: Number, depth: int) -> Node:
        op = self._random.choice(("+", "-", "*", "fma"))
        return apply(f"half {op}", *self._operands(type, depth, 3 if op == "fma" else 2))

    def _float_operation(self, type: Number, depth: int) -> Node:
        random = self._random
        if random.chance(0.2):
            op = random.choice(("-", "fabs", "floor", "ceil", "trunc", "rint", "round"))
            return apply(op, self.number(type, depth))
        ops = ["+", "+", "+", "-", "-", "*", "*", "*", "fma", "fmin", "fmax", "copysign"]
        if type.element == "double" and type.lanes <= 4:  # a float's need not be rounded exactly
            ops += ["/", "sqrt"]
        op = random.choice(ops)
        if op == "sqrt":
            return apply(op, apply("fabs", self.number(type, depth)))
        operands = self._operands(type, depth, 3 if op == "fma" else 2)
        if op in ("fmin", "fmax"):  # adding zero leaves no -0
            operands = [with_constant("+", operand, 0) for operand in operands]
        if op == "copysign":
            operands[1] = not_nan(operands[1])
        return apply(op, *operands)
