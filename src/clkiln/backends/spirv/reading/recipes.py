"""OpenCL C for the calls that the translator leaves and that no builtin answers as it is.

A recipe is an expression. Its arguments are a0, a1 and so on.
"""

import re
from collections.abc import Callable, Sequence

ILOGB_OF_NAN = "__clkiln_ilogb_of_nan"  # a macro, for the producer's FP_ILOGBNAN

_VECTOR = re.compile(r"u?([a-z]+)(\d*)")
_LANE, _SIZE = "get_sub_group_local_id()", "get_max_sub_group_size()"
_IS_UNSIGNED = " || ".join(
    f"get_image_channel_data_type(a0) == CLK_UNSIGNED_INT{bits}" for bits in (8, 16)
)
_OPERATIONS = {"mul": ("1", "*"), "and": ("-1", "&"), "or": ("0", "|"), "xor": ("0", "^")}
_OPERATION = rf"(?:(logical_)|bitwise_)?({'|'.join(_OPERATIONS)})"
_BITS = {"half": "ushort", "float": "uint", "double": "ulong"}

Recipe = Callable[[re.Match[str], Sequence[str], str], str]  # of a name, parameters and a result


def _parts(type_: str) -> tuple[str, list[str]]:
    """The signed type of its elements, and what picks each."""
    element, lanes = _VECTOR.findall(type_)[0]
    return element, [f".s{lane:x}" for lane in range(int(lanes))] if lanes else [""]


def _texel(name: re.Match[str], types: Sequence[str], result: str) -> str:
    """SPIR-V's integers have no sign, and a library may unpack a writable image by itself."""
    if not types[0].startswith("read_write"):
        return ""
    arguments = ", ".join(f"a{index}" for index in range(len(types)))
    return f"{_IS_UNSIGNED} ? as_int4(read_imageui({arguments})) : read_imagei({arguments})"


def _exponent(name: re.Match[str], types: Sequence[str], result: str) -> str:
    return f"select(ilogb(a0), ({result}){ILOGB_OF_NAN}, convert_{result}(isnan(a0)))"


def _dot(name: re.Match[str], types: Sequence[str], result: str) -> str:
    first, second = {"S": ("", ""), "U": ("u", "u"), "SU": ("", "u")}[name[1]]
    vector = "char4" if types[0].endswith("int") else types[0].removeprefix("u")
    left, right, total = f"as_{first}{vector}(a0)", f"as_{second}{vector}(a1)", first + result
    if (vector, result) == ("char4", "int"):
        start = f", as_{total}(a2)" if name[2] else ""
        return f"{'dot_acc_sat' if name[2] else 'dot'}({left}, {right}{start})"
    products = (f"(ulong){left}{lane} * {right}{lane}" for lane in _parts(vector)[1])
    whole = f"({total})({' + '.join(products)})"
    return f"add_sat({whole}, as_{total}(a2))" if name[2] else whole


def _shuffle(name: re.Match[str], types: Sequence[str], result: str) -> str:
    def of(lane: str) -> str:
        if name[1] in ("", "_xor"):
            return f"sub_group_shuffle{name[1]}(a0{lane}, a1)"
        # The two values of a sub-group lie in a row.
        place = f"({_LANE} + {'a2' if name[1] == '_down' else f'{_SIZE} - a2'})"
        both = (f"sub_group_shuffle({value}{lane}, {place} % {_SIZE})" for value in ("a0", "a1"))
        low, high = both
        return f"({{ {element} low = {low}, high = {high}; {place} < {_SIZE} ? low : high; }})"

    element, lanes = _parts(types[0])
    return f"({result})({', '.join(f'({element}){of(lane)}' for lane in lanes)})"


def _block(name: re.Match[str], types: Sequence[str], result: str) -> str:
    if "image" in types[0]:
        return ""
    element, lanes = _parts(result if name[1] == "read" else types[1])
    start = f"(({'local' if 'local' in types[0] else 'global'} {element} *)a0)"
    places = [f"{start}[{_LANE} + {index} * {_SIZE}]" for index in range(len(lanes))]
    if name[1] == "read":
        return f"({result})({', '.join(places)})"
    return ", ".join(f"{place} = a1{lane}" for place, lane in zip(places, lanes, strict=True))


def _collective(name: re.Match[str], types: Sequence[str], result: str) -> str:
    """A work-group's is made of its sub-groups', whose totals go round one by one."""
    scope, kind, logical, operation = name.groups()
    element, lanes = _parts(result if logical else types[0])
    start, operator = _OPERATIONS[operation]
    bits = _BITS.get(element, f"u{element}")

    def of(lane: str) -> str:
        value = f"(int)(a0{lane} != 0)" if logical else f"({element})a0{lane}"
        own = f"sub_group_non_uniform_{kind}_{operation}({value})"
        if scope == "work":
            total = f"as_{bits}(sub_group_non_uniform_reduce_{operation}({value}))"
            is_sent = f"at == get_sub_group_id() && !{_LANE}"
            sent = f"as_{element}(({bits})work_group_reduce_add({is_sent} ? total : 0))"
            counts = "1" if kind == "reduce" else "at < get_sub_group_id()"
            own = (
                f"({{ {element} all = {start}; ulong total = {total}; "
                f"for (uint at = 0; at < get_num_sub_groups(); at++) {{ {element} part = {sent}; "
                f"if ({counts}) all {operator}= part; }} "
                f"{'all' if kind == 'reduce' else f'all {operator} {own}'}; }})"
            )
        return f"({element})({own}{' & 1' * bool(logical)})"

    return f"({result})({', '.join(map(of, lanes))})"


_RECIPES: dict[str, Recipe] = {
    "read_imagei": _texel,
    "ilogb": _exponent,
    r"__spirv_(S|U|SU)Dot(AccSat)?(?:KHR)?_R\w+": _dot,
    rf"(work|sub)_group_(reduce|scan_..clusive)_{_OPERATION}": _collective,
    r"intel_sub_group_shuffle(|_xor|_up|_down)": _shuffle,
    r"intel_sub_group_block_(read|write)\w*": _block,
}


def has_one(name: str) -> bool:
    return any(re.fullmatch(pattern, name) for pattern in _RECIPES)


def expression(name: str, types: Sequence[str], result: str) -> str:
    """By default, the call of the builtin with that name."""
    for pattern, recipe in _RECIPES.items():
        if (found := re.fullmatch(pattern, name)) and (text := recipe(found, types, result)):
            return text
    return f"{name.removeprefix('__')}({', '.join(f'a{index}' for index in range(len(types)))})"
