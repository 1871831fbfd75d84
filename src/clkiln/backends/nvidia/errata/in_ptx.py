"""Avoids the valid PTX from which ptxas makes wrong code.

LLVM chooses these forms only while it generates PTX, so the IR has no way to rule them out. Each
rule names the forms that are known to be safe, and rewrites all others, in inline assembly too.
"""

import re

from clkiln.backends.nvidia.ptx import instructions
from clkiln.backends.nvidia.ptx.instructions import FunctionText, PtxInstruction

_REGISTER = re.compile(rb"%(rs|r|rd)\d+")
_REGISTER_BITS = {b"rs": 16, b"r": 32, b"rd": 64}
_NAMED_ADDRESS = re.compile(rb"\[([A-Za-z_$][\w$]*)(\+-?\d+)?\]")
_ONE_INSTRUCTION = re.compile(rb".*(\.global.*\.[bsuf](32|64)|\.[bsu]32|\.(exch|cas)\.b64)")
_COPIES_DOUBLE = re.compile(rb"(mov|selp|abs|neg|copysign)\.[bf]64")
_READS_WHOLE_DOUBLE = re.compile(
    rb"(add|sub|mul|fma|div|sqrt|rcp\.rn|setp|min|max|cvt)\S*\.f64|st\.(global|shared)\S*\.[bf]64"
)
_COPIES_WHOLE = re.compile(rb"(mov|selp|abs|neg)\.")
_ZERO_OR_ONE = re.compile(rb"(0[xfd])?0*[01]|[%$A-Za-z_{].*")  # or a register, which may be
_GIVES_NO_TRUTH = re.compile(
    rb"(add|sub|mul|fma|div|sqrt|rcp|rsqrt|ex2|lg2|sin|cos|min|max|cvt)\S*\.f\d\S*"
    rb"|ld\S*\.(global|shared|const)\S*|tex\.\S*"
)
_EXTENDS_SIGN = re.compile(rb"bfe\.s|cvt\.[su]\d+\.s(8|16)")
_GIVES_NO_SIGN = re.compile(rb"(ld\.|bfe\.u|cvt\.u\d+\.u(8|16)).*|(and\.b|shr\.u).*, [1-9]\d*;")
_COPIES_SHORT = re.compile(rb"(mov|selp|cvt|and|prmt)\.")
_COMPARES_OR_LEAVES = re.compile(rb"(setp?|slct|call|st\.param|st\.local)\b")


def correct(text: bytes) -> bytes:
    for opcode, rule in (
        (rb"st\.\S*[bus](?:8|16|32)", _truncate_before_storing),
        (rb"(?:neg|abs|sub)\.s16", _negate_in_32_bits),
        (rb"m(?:in|ax)\.[su]16", _compare_in_32_bits),
        (rb"m(?:in|ax)\.f64", _keep_high_half),
        (rb"cvt\.\S*\.f(?:16|32|64)", _hide_truth_value),
        (rb"cvt\.\S*\.f(?:16|32|64)\.u(?:32|64)", _hide_sign),
        (rb"ld\.const\S*", _read_constant_by_address),
        (rb"vote\.\S*", _vote_on_an_integer),
        (rb"(?:atom|red)\.\S*", _give_retries_their_own_loop),
    ):
        text = instructions.replace(text, opcode, rule)
    # Unrolled by ptxas, a loop runs on when its counter passes 2**31. LLVM does the unrolling.
    return text.replace(b".address_size 64\n", b'.address_size 64\n.pragma "nounroll";\n', 1)


def _truncate_before_storing(store: PtxInstruction, _: FunctionText) -> list[bytes] | None:
    """Told to store the low bits of a register that holds a float, ptxas converts the number."""
    stored = int(re.findall(rb"\d+", store.opcode)[-1])
    width = max(stored, 16)
    conversions: list[bytes] = []

    def narrowed(register: re.Match[bytes]) -> bytes:
        if (bits := _REGISTER_BITS[register[1]]) <= stored:
            return register[0]
        name = b"%%narrow%d" % len(conversions)
        conversions.append(b"cvt.u%d.u%d \t%s, %s;" % (width, bits, name, register[0]))
        return name

    address, values, *others = store.operands
    narrow = store._replace(operands=[address, _REGISTER.sub(narrowed, values), *others])
    if not conversions:
        return None
    declaration = b".reg .b%d %%narrow<%d>;" % (width, len(conversions))
    return [b"{", declaration, *conversions, bytes(narrow), b"}"]


def _negate_in_32_bits(operation: PtxInstruction, _: FunctionText) -> list[bytes] | None:
    """It takes the negation of -32768 for +32768, also where it finds a difference to be one."""
    if operation.opcode.startswith(b"sub") and re.match(rb"-?[1-9]", operation.operands[1]):
        return None
    return _in_32_bits(operation)


def _compare_in_32_bits(extreme: PtxInstruction, function: FunctionText) -> list[bytes] | None:
    """For sm_90 it answers whether the result equals one operand with whether it is the other."""
    readers = function.final_readers(
        extreme.operands[0], lambda one: _COPIES_SHORT.match(one.opcode)
    )
    return _in_32_bits(extreme) if any(map(_COMPARES_OR_LEAVES.match, readers)) else None


def _in_32_bits(operation: PtxInstruction) -> list[bytes]:
    (result, *operands), sign = operation.operands, operation.opcode[-3:-2]
    sources = [b"%%wide%d" % number for number in range(len(operands))]
    widenings = zip(sources, operands, strict=True)
    return [
        *(b"{", b".reg .b32 %wide<2>;"),
        *(b"cvt.%s32.%s16 \t%s, %s;" % (sign, sign, *pair) for pair in widenings),
        b"%s32 \t%%wide0, %s;" % (operation.opcode[:-2], b", ".join(sources)),
        *(b"%scvt.u16.u32 \t%s, %%wide0;" % (operation.guard, result), b"}"),
    ]


def _keep_high_half(extreme: PtxInstruction, function: FunctionText) -> list[bytes] | None:
    """It chooses the wrong operand when only the low half is used. Adding -0 uses both."""

    def copies(one: PtxInstruction) -> bool:
        return bool(_COPIES_DOUBLE.fullmatch(one.opcode)) and b"{" not in one.operands[0]

    result = extreme.operands[0]
    if all(map(_READS_WHOLE_DOUBLE.fullmatch, function.final_readers(result, copies))):
        return None
    whole = PtxInstruction(extreme.guard, b"add.rn.f64", [result, result, b"0d8000000000000000"])
    return [bytes(extreme), bytes(whole)]


def _hide_truth_value(conversion: PtxInstruction, function: FunctionText) -> list[bytes] | None:
    """Where it knows a float's bits to be 0 or 1, it converts that integer instead."""
    doubtful = [one for one in conversion.operands[1:] if _may_be_truth(one, function)]
    return _inverted_twice(conversion, doubtful) if doubtful else None


def _hide_sign(conversion: PtxInstruction, function: FunctionText) -> list[bytes] | None:
    """Where it finds a char or a short that has become a uint, it converts that as signed."""
    writers = function.writers[source := conversion.operands[1]]
    is_safe = all(_GIVES_NO_SIGN.fullmatch(bytes(one)) for one in writers)
    if is_safe or not any(map(_EXTENDS_SIGN.match, function.opcodes)):
        return None
    return _inverted_twice(conversion, [source])


def _inverted_twice(conversion: PtxInstruction, doubtful: list[bytes]) -> list[bytes]:
    result, *sources = conversion.operands
    bits = conversion.opcode[-2:]
    hidden = {source: b"%%hidden%d" % number for number, source in enumerate(doubtful)}
    lines = [b"{", b".reg .b%s %%hidden<%d>;" % (bits, len(doubtful))]
    for source, name in hidden.items():
        lines += [b"not.b%s \t%s, %s;" % (bits, name, one) for one in (source, name)]
    operands = [result, *(hidden.get(source, source) for source in sources)]
    return [*lines, bytes(conversion._replace(operands=operands)), b"}"]


def _may_be_truth(source: bytes, function: FunctionText) -> bool:
    """Not if a float instruction, memory or another constant may give it."""
    pending, seen = [source], {source}
    while pending:
        for writer in function.writers[pending.pop()]:
            if _GIVES_NO_TRUTH.fullmatch(writer.opcode):
                return False
            if _COPIES_WHOLE.match(writer.opcode):
                if not all(map(_ZERO_OR_ONE.fullmatch, copied := writer.operands[1:3])):
                    return False
                pending += set(copied) - seen
                seen.update(copied)
    return bool(function.writers[source])


def _read_constant_by_address(load: PtxInstruction, _: FunctionText) -> list[bytes] | None:
    """From sm_90 on, a constant's name with an offset can lose the high half of its address."""
    if not (named := _NAMED_ADDRESS.fullmatch(load.operands[1])):
        return None
    indirect = load._replace(operands=[load.operands[0], b"[%%table%s]" % (named[2] or b"")])
    return [b"{", b".reg .b64 %table;", b"mov.b64 \t%%table, %s;" % named[1], bytes(indirect), b"}"]


def _vote_on_an_integer(vote: PtxInstruction, _: FunctionText) -> list[bytes]:
    """It can invert a vote on a number's sign. CUDA's form, a test against zero, costs nothing."""
    result, truth, *lanes = vote.operands
    is_negated = truth.startswith(b"!")
    return [
        *(b"{", b".reg .b32 %ballot;", b".reg .pred %truth;"),
        b"selp.b32 \t%%ballot, %d, %d, %s;" % (not is_negated, is_negated, truth.lstrip(b"! ")),
        b"setp.ne.s32 \t%truth, %ballot, 0;",
        *(bytes(vote._replace(operands=[result, b"%truth", *lanes])), b"}"),
    ]


def _give_retries_their_own_loop(atomic: PtxInstruction, _: FunctionText) -> list[bytes] | None:
    """An atomic that the GPU lacks is a loop of retries. If that starts another loop, the two
    become one, and work-items that retry share its counter.

    A signal to the profiler is the cheapest instruction that ptxas leaves between the two starts.
    """
    return None if _ONE_INSTRUCTION.fullmatch(atomic.opcode) else [b"pmevent \t0;", bytes(atomic)]
