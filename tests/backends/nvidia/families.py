"""The siblings of each fault of LLVM's PTX generator and of ptxas, and of what the driver takes."""

import re
from itertools import product

import numpy as np

from tests.faults.siblings import GROUP, Family

APART = "__attribute__((noinline))"
BARRIER = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"
_RETRIES = {
    "do": "do old = total; while (atom_cmpxchg(&total, old, old + z + 1) != old);",
    "while": "while (old = total, atom_cmpxchg(&total, old, old + z + 1) != old);",
}
SIZES = {"uchar": 8, "ushort": 16, "uint": 32}


def retries():
    """An atomic is all that a loop does."""
    family = Family("retries", ("cl_ext_float_atomics", "cl_khr_fp16", "cl_khr_int64_base_atomics"))
    family.helpers.append("global ulong cells[4];")
    types = ("int", "long", "half", "float", "double")
    operations = {"add": 3 * GROUP, "sub": -3 * GROUP, "max": 1}
    for type_, space, (operation, total) in product(
        types, ("local", "global", "generic"), operations.items()
    ):
        shared, near = "(global void *)&cells[get_group_id(0)]", "(local void *)&near"
        place = {
            "local": near,
            "global": shared,
            "generic": f"z ? (void *){shared} : (void *){near}",
        }
        order = "memory_order_relaxed, memory_scope_work_group"
        body = (
            f"local ulong near; {space} atomic_{type_} *p = {place[space]};"
            f"if (item == 0) *({space} ulong *)p = 0; {BARRIER} {type_} one = z + 1;"
            f'_Pragma("nounroll") for (int i = 0; i < 3; i++) '
            f"atomic_fetch_{operation}_explicit(p, one, {order});"
            f"{BARRIER} out[g] = *({space} {type_} *)p;"
        )
        family.add((type_, space, operation), body, lambda g, total=total: total)
    return family


def own_retries():
    """The program spells the retries out, inside a loop of its own."""
    family = Family("own_retries", ("cl_khr_int64_base_atomics",))
    for type_, (kind, loop) in product(("int", "long"), _RETRIES.items()):
        body = (
            f"volatile local {type_} total; if (item == 0) total = 0; {BARRIER} {type_} old;"
            f'_Pragma("nounroll") for (int i = 0; i < 3; i++) {loop} {BARRIER} out[g] = total;'
        )
        family.add((type_, kind), body, lambda g: 3 * GROUP)
    return family


def assembled_retries():
    family = Family("assembled_retries")
    statements = {
        "atom": "{ .reg .f32 old; atom.shared.add.f32 old, [%0], %1; }",
        "red": "red.shared.add.f32 [%0], %1;",
        "guarded": "{ .reg .pred on; setp.gt.f32 on, %1, 0.0; @on red.shared.add.f32 [%0], %1; }",
    }
    for name, statement in statements.items():
        body = (
            f"local float total; if (item == 0) total = 0; {BARRIER}"
            '_Pragma("nounroll") for (int i = 0; i < 3; i++) '
            f'asm volatile("{statement}" :: "l"(&total), "f"(z + 1.0f) : "memory");'
            f"{BARRIER} out[g] = total;"
        )
        family.add((name,), body, lambda g: 3 * GROUP)
    return family


def low_halves():
    """Only the low half of a double's minimum or maximum is used."""
    family = Family("low_halves")
    family.helpers.append(f"{APART} int low(double x) {{ return as_long(x); }}")
    extremes = {
        "fmax": "fmax(x, -DBL_MAX)",
        "fmin": "fmin(x, DBL_MAX)",
        "max": "max(x, z - 0.1)",
        "clamp": "clamp(x, -DBL_MAX, DBL_MAX)",
        "vector": "fmax((double2)(x, z), -DBL_MAX).x",
    }
    uses = {
        "plain": "(int)as_long(y)",
        "fabs": "(int)as_long(fabs(y))",
        "negated": "as_int2(-y).x",
        "copysign": "(int)as_long(copysign(y, z - 1.0))",
        "chosen": "(int)as_long(z ? 0.1 : y)",
        "passed": "low(y)",
    }
    for (kind, extreme), (way, use) in product(extremes.items(), uses.items()):
        body = f"double x = 6755399441055744.0 + (g + z), y = {extreme}; out[g] = {use};"
        family.add((kind, way), body, lambda g: g)
    return family


def low_bits():
    """The low bits of a float go to memory."""
    family = Family("low_bits")
    family.helpers += [f"{APART} int pass_{type_}({type_} x) {{ return x; }}" for type_ in SIZES]
    floats = {
        "float": "as_int((g + z) * 3.0f + 12582912.0f)",
        "double": "as_long((g + z) * 3.0 + 6755399441055744.0)",
    }
    ways = {
        "global": "*(global T *)&out[g] = BITS;",
        "volatile": "*(volatile global T *)&out[g] = BITS;",
        "local": f"local T near[16]; near[item] = BITS; {BARRIER} out[g] = near[item + z];",
        "private": "T own[4] = {0}; own[z] = BITS; out[g] = own[z * 2];",
        "generic": "T own = 0, *p = z ? (T *)out : &own; *p = BITS; out[g] = own;",
        "pair": "local T2 near[16]; near[item] = (T2)(BITS, 1); out[g] = near[item + z].x;",
        "argument": "out[g] = pass_T(BITS);",
    }
    for (real, bits), (way, store), type_ in product(floats.items(), ways.items(), SIZES):
        if (real, type_) != ("float", "uint"):
            body = re.sub(r"(?<![A-Z])T(?![A-Z])", type_, store).replace("BITS", bits)
            family.add((real, way, type_), body, lambda g: 3 * g)
    for type_ in SIZES:  # and back: a narrow load gives the low bits of a double
        body = f"local {type_} near[16]; near[item] = g; {BARRIER}"
        body += "out[g] = as_long(as_double((ulong)near[item + z]) * 3);"
        family.add(("loaded", type_), body, lambda g: 3 * g)
    return family


def truths():
    """A comparison's result is read as a float's bits, and converted. A vote wakes the fault."""
    family = Family("truths", ("cl_khr_fp16", "cl_khr_subgroup_non_uniform_vote"))
    reals = {"half": "as_half((short)BIT)", "float": "as_float(BIT)"}
    reals["double"] = "as_double((long)BIT)"
    targets = ("int", "half", "float", "double")
    for (real, bits), target in product(reals.items(), targets):
        tiny = bits.replace("BIT", "(sub_group_non_uniform_any(z + 0.5 != item) != 0)")
        converted = f"rint({tiny})" if real == target else f"({target}){tiny}"
        body = f"{target} x = {converted}; out[g] = g + (int)(x + (z + ({target})0.5f));"
        family.add((real, target), body, lambda g: g)
    return family


def signs():
    """A negative part of a word becomes an unsigned integer, and that a float."""
    family = Family("signs", ("cl_khr_fp16",))
    parts = {f"byte{at}": f"as_char4(word).s{at}" for at in range(4)}
    parts |= {f"short{at}": f"as_short2(word).s{at}" for at in range(2)}
    parts["shifted"] = "(char)(word >> 8)"
    start = "out[g] = -0x02030405 - g; int word = ((volatile global int *)out)[g];"
    for (name, part), through, real in product(
        parts.items(), ("uint", "ulong"), ("half", "float", "double")
    ):
        body = f"{start} {real} x = ({through})(uint){part};"
        family.add((name, through, real), f"{body} out[g] = x + z > 1000;", lambda g: 1)
    return family


def shorts():
    """The least short is negated, or an extreme of two is compared."""
    family = Family("shorts")
    family.helpers.append(f"{APART} short less(short a, short b) {{ return a - b; }}")
    start = f"local short at[16]; at[item] = z + 32768 + item; {BARRIER} short x = at[item + z];"
    negations = {
        "minus": "-x",
        "abs": "abs(x)",
        "vector": "(-(short2)(x, z)).x",
        "helper": "less(0, x) + less(z, z)",
        "first_turn": '0; short sum = 0; _Pragma("nounroll") for (int i = 0; i <= z; i++) '
        "y = sum -= x",
    }
    for kind, negation in negations.items():
        body = f"{start} short y = {negation}; out[g] = y;"
        family.add((kind,), body, lambda g: 32768 - g % GROUP if g % GROUP else -32768)
    comparisons = {"direct": "y == a", "chosen": "(z ? 9 : y) == a", "other": "y != b || a == b"}
    for type_, extreme, (way, test) in product(
        ("short", "ushort"), (min, max), comparisons.items()
    ):
        body = (
            f"local {type_} near[16]; near[item] = z + item; {BARRIER}"
            f"{type_} a = near[item + z], b = near[7], y = {extreme.__name__}(a, b);"
            f"out[g] = {test} ? 100 : y;"
        )

        def wanted(g, extreme=extreme):
            return 100 if extreme(g % GROUP, 7) == g % GROUP else 7

        family.add((type_, extreme.__name__, way), body, wanted)
    return family


def counters():
    """A counter passes the greatest signed number of its type."""
    family = Family("counters")
    for (type_, bits), step in product({**SIZES, "ulong": 64}.items(), (1, -1, 3)):
        body = (
            f"{type_} i = ({type_})({1 << bits - 1}ul - {step} * 9 + z), "
            f"end = i + {step} * (g + 10); uint total = 0;"
            f"for (; i != end; i += {step}) total = total * 3 + 1; out[g] = total;"
        )

        def wanted(g):
            return int(np.uint32((3 ** (g + 10) - 1) // 2 % 2**32).view(np.int32))

        family.add((type_, step % 4, abs(step)), body, wanted)
    return family


def tables():
    """Initial values with 3-vectors, and with addresses that lead back to their variables."""
    family = Family("tables")
    for space, type_ in product(("constant", "global"), ("uchar", "short", "float", "double")):
        name = f"{space}_{type_}s"
        members = ", ".join(f"{{({type_}3)({n}, {n + 1}, {n + 2}), {n + 3}}}" for n in (0, 4))
        family.helpers.append(
            f"{space} struct {{ {type_}3 lanes; char after; }} {name}[] = {{{members}}};"
        )
        body = f"out[g] = {name}[g % 2 + z].lanes.z * 10 + {name}[g % 2].after;"
        family.add((space, type_), body, lambda g: 23 + g % 2 * 44)
    return family


def structs():
    """A helper takes the address of a struct that it got by value."""
    family = Family("structs")
    uses = {
        "indexed": "return s.at[i];",
        "written": "s.at[i] += 2; return s.at[i] - 2;",
        "passed": "return read_S(&s, i);",
        "again": "return indexed_S(s, i);",
    }
    for type_, alignment in product(("char", "int", "double"), (1, 64)):
        name = f"{type_}_{alignment}"
        family.helpers += [
            f"typedef struct __attribute__((aligned({alignment}))) {{ {type_} at[5]; }} {name};",
            f"{APART} int read_{name}({name} *s, int i) {{ return s->at[i]; }}",
        ]
        for way, use in uses.items():
            use = use.replace("_S", f"_{name}")
            family.helpers.append(f"{APART} int {way}_{name}({name} s, int i) {{ {use} }}")
            body = f"{name} s = {{z, 1, 2, 3, 4}}; out[g] = {way}_{name}(s, g % 5) + s.at[g % 5];"
            family.add((name, way), body, lambda g: g % 5 * 2)
    return family


def constants():
    """A table is read at fixed offsets from its name, as a whole or in part."""
    family = Family("constants")
    for type_ in ("uchar", "short", "int", "long", "float", "double"):
        family.helpers.append(
            f"typedef struct {{ {type_} at[4]; }} {type_}_row;"
            f"constant {type_}_row {type_}_rows[] = {{{{1, 2, 3, 4}}, {{5, 6, 7, 8}}}};"
            f"{APART} int third_{type_}(constant {type_} *at) {{ return at[2]; }}"
        )
        reads = {
            "copied": f"{type_}_row own = ROW; own.at[z] = 0; out[g] = own.at[z + 2];",
            "volatile": f"out[g] = *(volatile constant {type_} *)&ROW.at[2];",
            "vector": "out[g] = vload2(z + 1, ROW.at).x;",
            "helper": f"out[g] = third_{type_}(ROW.at);",
        }
        for way, read in reads.items():
            family.add((type_, way), read.replace("ROW", f"{type_}_rows[1]"), lambda g: 7)
    return family


def rings():
    family = Family("rings")
    for space, pointee in (("global",) * 2, ("constant",) * 2, ("global", "generic")):
        node = f"struct node_{pointee}"
        family.helpers.append(
            f"{node} {{ {pointee} {node} *next; int value; }}; extern {space} {node} b_{pointee};"
            f"{space} {node} a_{pointee} = {{&b_{pointee}, 1}}, b_{pointee} = {{&a_{pointee}, 2}},"
            f"self_{pointee} = {{&self_{pointee}, 3}},"
            f"array_{pointee}[2] = {{{{array_{pointee} + 1, 4}}, {{array_{pointee}, 5}}}};"
        )
        starts = {"&a_": (1, 2), "&self_": (3, 3), "array_": (4, 5)}
        for start, values in starts.items():
            body = (
                f"{pointee} {node} *p = {start}{pointee};"
                "for (int i = z; i < g; i++) p = p->next; out[g] = p->value;"
            )
            family.add((pointee, start.strip("&_")), body, lambda g, values=values: values[g % 2])
    return family


def names():
    """Tables and helpers have the names that LLVM makes up, and the words of PTX."""
    family = Family("names")
    words = (
        "param0 param1 retval0 func_retval0 __local_depot0 WARP_SZ _ function_name inlined_at "
        "A7 vprintf malloc $L__BB0_1 table table$ größe {kernel}_param_0 pick_param_0 pick$_param_0"
    )
    family.helpers.append(
        f"{APART} int pick(constant int *a, int i) {{ int own[4] = {{i, i, i, i}};"
        "own[i & 3] = a[i & 1]; return own[(i + a[2]) & 3]; }"
    )
    for number, word in enumerate(words.split()):
        word = word.format(kernel=f"names_{number}")
        family.helpers.append(f"constant int {word}[3] = {{{number}, {number + 100}, 0}};")
        body = f'if (z) printf("%d", z); out[g] = pick({word}, g + z) + {word}[g / 32];'
        family.add((number,), body, lambda g, n=number: 2 * n + 100 * (g % 2 + g // 32))
    family.add((0, "param", 0), "out[g] = g;", lambda g: g)
    return family


def recursion():
    family = Family("recursion")
    family.helpers += [
        "int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }",
        "int odd(int n); int even(int n) { return n ? odd(n - 1) * 2 : 1; }",
        "int odd(int n) { return n ? even(n - 1) + 1 : 0; }",
        "typedef struct { int at[4]; } row;",
        "int walk(row r, int n) { r.at[n & 3] += n; return n ? walk(r, n - 1) + r.at[n & 3] : 0; }",
        "kernel void again(global int *to, row r, int n) { r.at[n & 3]++;"
        "if (n) again(to, r, n - 1); *to += r.at[0] + r.at[1] + r.at[2] + r.at[3]; }",
    ]

    def even(n):
        return 2 * (even(n - 2) + 1 if n > 1 else 0) if n else 1

    family.add(("twice",), "out[g] = fib(g % 8 + z);", lambda g: (0, 1, 1, 2, 3, 5, 8, 13)[g % 8])
    family.add(("mutual",), "out[g] = even(g % 8 + z);", lambda g: even(g % 8))
    family.add(("struct",), "out[g] = walk((row){0}, g % 4 + z);", lambda g: (0, 1, 3, 6)[g % 4])
    family.add(("kernel",), "again(out + g, (row){0}, g % 4 + z);", lambda g: (1, 3, 6, 10)[g % 4])
    return family


PORTABLE = (
    *(retries, own_retries, low_halves, low_bits, signs, shorts),
    *(counters, tables, structs, constants),
)
FAMILIES = (*PORTABLE, truths, assembled_retries, rings, names, recursion)
