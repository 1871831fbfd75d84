"""Avoids the valid PTX from which ptxas makes wrong code.

LLVM chooses these forms only while it generates PTX, so the IR has no way to rule them out.
"""

import re

_STORE = re.compile(
    rb"(?m)^(?P<place>\tst\S*\.[bus](?P<bits>8|16|32) \t\[[^\]]*\], )(?P<values>[^;\n]*);$"
)
_REGISTER = re.compile(rb"%(rs|r|rd)\d+")
_REGISTER_BITS = {b"rs": 16, b"r": 32, b"rd": 64}
_SHORT_NEGATION = re.compile(rb"(?m)^\t(neg|abs)\.s16 \t(%rs\d+), (%rs\d+);$")
_WIDE_NEGATION = (
    rb"\t{\n\t.reg .b32 %wide;\n\tcvt.s32.s16 \t%wide, \3;\n"
    rb"\t\1.s32 \t%wide, %wide;\n\tcvt.u16.u32 \t\2, %wide;\n\t}"
)
_CONSTANT_BY_NAME = re.compile(rb"(?m)^(\tld\.const\S* \t.*, )\[([\w$]+)(\+-?\d+)?\];$")
_CONSTANT_BY_ADDRESS = rb"\t{\n\t.reg .b64 %table;\n\tmov.b64 \t%table, \2;\n\1[%table\3];\n\t}"
_WIDE_ATOMIC = re.compile(
    rb"(?m)^(?=\tatom(?!\S*\.global)\S*\.(?:add|and|or|xor|min|max)\.[bsu]64 \t)"
)


def correct(text: bytes) -> bytes:
    text = _with_explicit_truncation(text)
    # In what follows, the 16-bit negation of -32768 would count as +32768.
    text = _SHORT_NEGATION.sub(_WIDE_NEGATION, text)
    # From sm_90 on, a constant's name with an offset can lose the high half of its address.
    text = _CONSTANT_BY_NAME.sub(_CONSTANT_BY_ADDRESS, text)
    # On local memory this atomic is a loop of retries. If it starts another loop, the two become
    # one, and work-items that retry share that loop's counter.
    text = _WIDE_ATOMIC.sub(b"\tmembar.cta;\n", text)
    # Unrolled by ptxas, a loop runs on when its counter passes 2**31. LLVM does the unrolling.
    return text.replace(b".address_size 64\n", b'.address_size 64\n.pragma "nounroll";\n', 1)


def _with_explicit_truncation(text: bytes) -> bytes:
    """Narrows a register before its low bits are stored.

    LLVM stores them straight from the wide register. If a float instruction wrote that, ptxas
    converts the number instead.
    """
    return _STORE.sub(_truncated, text)


def _truncated(store: re.Match[bytes]) -> bytes:
    stored = int(store["bits"])
    width = max(stored, 16)
    conversions: list[bytes] = []

    def narrowed(register: re.Match[bytes]) -> bytes:
        bits = _REGISTER_BITS[register[1]]
        if bits <= stored:
            return register[0]
        name = b"%%narrow%d" % len(conversions)
        conversions.append(b"\tcvt.u%d.u%d \t%s, %s;\n" % (width, bits, name, register[0]))
        return name

    values = _REGISTER.sub(narrowed, store["values"])
    if not conversions:
        return store[0]
    declaration = b"\t{\n\t.reg .b%d %%narrow<%d>;\n" % (width, len(conversions))
    return b"".join([declaration, *conversions, store["place"], values, b";\n\t}"])
