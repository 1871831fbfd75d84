"""The numbered registers that AMD assembly names: s for scalar, v for vector, a for accumulator."""

import re
from collections.abc import Iterable, Iterator

COMMENT = re.compile(r"(;|//).*")

_REGISTERS = re.compile(r"(?<![\w.$@])([sva])(?:(\d+)(?![\w$@])|\[(\d+)(?::(\d+))?\])")
_SHORT_ADDRESSES = re.compile(r"(?<=[^,\s])[ \t]+a16\b(?![ \t]*,)")  # a modifier, not an operand


def registers(text: str) -> Iterator[tuple[str, range]]:
    """The bank and the numbers of each operand."""
    for bank, single, first, last in _REGISTERS.findall(_SHORT_ADDRESSES.sub("", text)):
        yield bank, range(int(single or first), int(single or last or first) + 1)


def counts(instructions: Iterable[str]) -> dict[str, int]:
    """For each bank, one more than the highest register named."""
    found = dict.fromkeys("sva", 0)
    for bank, numbers in registers("\n".join(instructions)):
        found[bank] = max(found[bank], numbers.stop)
    return found
