"""A program as runs of words, with nothing expanded: its code, and the body of each macro."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from clkiln.obfuscation.tokens import LogicalLine, is_name

_CLOSERS = {")": "(", "]": "[", "}": "{"}


@dataclass(eq=False)
class TokenRun:
    words: list[str]
    macro: str = ""  # whose body this is
    parameters: tuple[str, ...] | None = None  # None unless the macro takes arguments
    variadic: bool = False
    after_directive: set[int] = field(default_factory=set)  # indices of words

    def at(self, index: int) -> str:
        return self.words[index] if 0 <= index < len(self.words) else ""

    def is_parameter(self, word: str) -> bool:
        return word in (self.parameters or ())

    @cached_property
    def partner(self) -> dict[int, int]:
        """The other bracket of each pair. Branches of an `#if` can leave some without one."""
        pairs = {}
        opened: dict[str, list[int]] = {opener: [] for opener in _CLOSERS.values()}
        for index, word in enumerate(self.words):
            if word in opened:
                opened[word].append(index)
            elif word in _CLOSERS and opened[_CLOSERS[word]]:
                pairs[index] = opened[_CLOSERS[word]].pop()
                pairs[pairs[index]] = index
        return pairs

    def closer(self, opener: int) -> int:
        return self.partner.get(opener, len(self.words))

    def arguments(self, opener: int) -> list[range]:
        """Split as the preprocessor does, for which only parentheses hide a comma."""
        found, start, index, end = [], opener + 1, opener + 1, self.closer(opener)
        while index < end:
            if self.words[index] == ",":
                found.append(range(start, index))
                start = index + 1
            index = (self.closer(index) if self.words[index] == "(" else index) + 1
        return [*found, range(start, end)]


class ProgramText:
    def __init__(self, lines: Sequence[LogicalLine], check_time: Callable[[], None]) -> None:
        self.lines = lines
        self.check_time = check_time  # for every long loop over the program to call
        self.code = TokenRun([])
        self.bodies: dict[int, TokenRun] = {}  # by the index of the line
        self.macros: dict[str, list[TokenRun]] = {}
        self.other_runs: list[TokenRun] = []  # directives in which macros expand
        for index, line in enumerate(lines):
            if not line.directive:
                self.code.words += line.words
                continue
            if line.directive.startswith(("if", "el", "endif")):
                self.code.after_directive.add(len(self.code.words))
            if line.directive == "define" and line.tokens:
                self.bodies[index] = body = macro_body(line)
                self.macros.setdefault(body.macro, []).append(body)
            elif line.directive in ("if", "elif", "pragma", "line"):
                self.other_runs.append(TokenRun(line.words))
        self.runs = [self.code, *self.bodies.values(), *self.other_runs]
        self.words = {word for run in self.runs for word in run.words}

    def takes_arguments(self, name: str) -> bool:
        return any(body.parameters is not None for body in self.macros.get(name, ()))

    def reaching(self, words: Iterable[str]) -> set[str]:
        """These words, and the macros that may expand to one of them."""
        found = set(pending := list(words))
        while pending:
            fresh = self._users[pending.pop()] - found
            found |= fresh
            pending += fresh
        return found

    @cached_property
    def _users(self) -> defaultdict[str, set[str]]:
        users = defaultdict(set)
        for body in self.bodies.values():
            for word in body.words:
                users[word].add(body.macro)
        return users


def macro_body(line: LogicalLine) -> TokenRun:
    name, *rest = line.words
    if rest[:1] != ["("] or line.tokens[1].spaced or ")" not in rest:
        return TokenRun(rest, name)
    end = rest.index(")")
    parameters = list(filter(is_name, rest[:end]))
    variadic = rest[end - 1] == "..."
    if variadic and not is_name(rest[end - 2]):
        parameters.append("__VA_ARGS__")
    return TokenRun(rest[end + 1 :], name, tuple(parameters), variadic)
