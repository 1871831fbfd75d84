"""Under which conditions a line is compiled. No condition is evaluated: two are equal or not."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from clkiln.obfuscation.tokens import LogicalLine

Literal = tuple[object, bool]  # a condition, and whether it holds
Path = frozenset[Literal]

_MOST_CASES = 256  # to tell apart, before giving up on a proof
_ONCE = "CLKILN_INCLUDED_"  # what `#pragma once` has become
_GUARD_ENDING = re.compile(r"(?i).*_(h|cl|clh|hpp|inc|included|guard)_*")


def walk(lines: Sequence[LogicalLine], guards: Collection[int]) -> Iterator[tuple[int, Path]]:
    """Each line's index and path. That of `#if` and `#elif` is the one they are tested under."""
    path: Path = frozenset()
    # For each open #if: the path around it, and the path if none of its branches so far is taken.
    enclosing: list[tuple[Path, Path]] = []
    changes: Counter[str] = Counter()
    for index, line in enumerate(lines):
        if line.directive.startswith("if"):
            enclosing.append((path, path))
        elif line.directive.startswith("el") and enclosing:
            path = enclosing[-1][1]
        elif line.directive == "endif" and enclosing:
            path = enclosing.pop()[0]
        yield index, path
        if line.directive in ("define", "undef") and line.tokens:
            changes[line.tokens[0].text] += 1
        elif line.directive.startswith(("if", "elif")) and enclosing and index not in guards:
            words, holds = _condition(line)
            condition = tuple((word, changes[word]) for word in words)
            enclosing[-1] = enclosing[-1][0], path | {(condition, not holds)}
            path |= {(condition, holds)}


def _condition(line: LogicalLine) -> tuple[list[str], bool]:
    words = line.words
    if line.directive.endswith("def"):
        return ["defined", *words], not line.directive.endswith("ndef")
    bare = [word for word in words if word not in ("(", ")")]
    if bare[:-1] in (["defined"], ["!", "defined"]):
        return bare[-2:], bare[0] != "!"
    return words, True


def excludes(one: Path, other: Path) -> bool:
    return any((condition, not holds) in other for condition, holds in one)


def covered(path: Path, by: Collection[Path], dead: Collection[Path]) -> bool:
    """Whether one of the paths `by`, or one that ends in #error, holds whenever `path` does."""
    cases = [path]
    for _ in range(_MOST_CASES):
        if not cases:
            return True
        case = cases.pop()
        if any(known <= case for known in by) or any(known <= case for known in dead):
            continue
        possible = [known - case for known in by if not excludes(known, case)]
        if not possible:
            return False
        nearest = min(possible, key=len)
        condition = min(nearest, key=repr)[0]
        cases += [case | {(condition, holds)} for holds in (True, False)]
    return False


def include_guards(lines: Sequence[LogicalLine]) -> set[int]:
    """The indices of each `#ifndef` that only keeps a whole file from being read twice."""
    guards: set[int] = set()
    opened: list[int] = []
    for index, line in enumerate(lines):
        if line.directive.startswith("if"):
            opened.append(index)
        elif line.directive.startswith("el") and opened:
            opened[-1] = -1
        elif line.directive == "endif" and opened:
            start = opened.pop()
            if 0 <= start < index - 2 and _is_guard(lines, start, index):
                guards.add(start)
    # A file whose guard something else defines too may never be read.
    definers = defaultdict(set)
    for index, line in enumerate(lines):
        if line.directive == "define" and line.tokens:
            file = lines[index - 2].words[1:] if index - 1 in guards else []
            definers[line.words[0]].add(tuple(file))
    return {
        start
        for start in guards
        if (name := lines[start].words[0]).startswith(_ONCE) or len(definers[name]) == 1
    }


def _is_guard(lines: Sequence[LogicalLine], start: int, end: int) -> bool:
    test, definition = lines[start], lines[start + 1]
    shape = test.directive, len(test.tokens), definition.directive, definition.words
    if shape != ("ifndef", 1, "define", test.words):
        return False
    name = test.words[0]
    if name.startswith(_ONCE):
        return True
    top = lines[start - 1].words if start and lines[start - 1].directive == "line" else []
    following = [line.words[1:] for line in lines[end + 1 : end + 2] if line.directive == "line"]
    ends_file = end + 1 == len(lines) or following not in ([], [top[1:]])
    return top[:1] == ["1"] and ends_file and bool(_GUARD_ENDING.fullmatch(name))
