"""Copies source lines to a listing from its twin: the same program built with line tables.

Line tables can change the code a little, so the twin itself is never shown or measured.
"""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from clkiln.compiler.listing.lines import Line, Listing

_WINDOW = 200  # matching is quadratic, so it moves through long functions in pieces


def borrow_places(listing: Listing, twin: Listing) -> None:
    own, other = _instructions(listing), _instructions(twin)
    # Stripping and numbering rename functions, but keep their order.
    renamed = dict(
        zip(
            [name for name in own if name not in other or not name[0].isalpha()],
            [name for name in other if name not in own or not name[0].isalpha()],
            strict=False,
        )
    )
    for name, lines in own.items():
        located = other.get(renamed.get(name, name), [])
        for mine, theirs in _pairs([a.opcode for a in lines], [b.opcode for b in located]):
            lines[mine].source = located[theirs].source


def _instructions(listing: Listing) -> dict[str, list[Line]]:
    found = {
        name: [listing.lines[index] for index in indices if listing.lines[index].opcode]
        for name, indices in listing.functions.items()
    }
    return {name: lines for name, lines in found.items() if lines}


def _pairs(left: Sequence[str], right: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The positions of equal opcodes, in order."""
    i = j = 0
    while i < len(left) and j < len(right):
        if left[i] == right[j]:
            yield i, j
            i, j = i + 1, j + 1
            continue
        matcher = SequenceMatcher(None, left[i : i + _WINDOW], right[j : j + _WINDOW], False)
        blocks = [block for block in matcher.get_matching_blocks() if block.size]
        # Matches near the window's end may be wrong for want of what follows.
        trusted = [block for block in blocks if block.a < _WINDOW // 2] or blocks[:1]
        for a, b, size in trusted:
            yield from zip(range(i + a, i + a + size), range(j + b, j + b + size), strict=True)
        a, b, size = trusted[-1] if trusted else (0, 0, _WINDOW)
        i, j = i + a + size, j + b + size
