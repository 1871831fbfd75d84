"""Which names are a program's own.

A name is its own when the source gives it a meaning before each use, whichever branches are
taken. Any other may get its meaning from the driver, or from a -D at load.
"""

from collections import defaultdict
from collections.abc import Iterable
from enum import Enum, auto

from clkiln.obfuscation import branches
from clkiln.obfuscation.branches import Path
from clkiln.obfuscation.declarations import Declarations, Role
from clkiln.obfuscation.program import ProgramText, TokenRun
from clkiln.obfuscation.tokens import is_name

_MOST_CONDITIONS = 6  # that macros may add to a path; each can double the work


class Use(Enum):
    TESTED = auto()  # by the preprocessor
    NAMED = auto()
    CALLED = auto()
    DEFINED = auto()  # somewhere, as a forward declaration needs


_MEANINGS = {
    Role.VARIABLE: (Use.NAMED, Use.DEFINED),
    Role.FUNCTION: (Use.NAMED, Use.CALLED, Use.DEFINED),
    Role.FORWARD: (Use.NAMED, Use.CALLED),
}


class Ownership:
    def __init__(self, program: ProgramText, declarations: Declarations) -> None:
        self._program, self._declarations = program, declarations
        self.declared: set[str] = set()
        self.foreign: set[str] = set()
        # A macro of the same name, defined at load, would change what these mean.
        self.broken_by_a_macro: set[str] = set()
        self._meanings: defaultdict[tuple[Use, str], set[Path]] = defaultdict(set)
        self._definitions: defaultdict[str, list[tuple[TokenRun, Path]]] = defaultdict(list)
        self._dead: set[Path] = set()  # those that end in #error
        self._forward: set[tuple[str, Path]] = set()
        self._expanded: set[tuple[TokenRun, Path, bool]] = set()
        self._walk()
        self._require_definitions()

    def assume_expanded(self, macros: Iterable[str]) -> None:
        """Counts these macros as used, since pasting may make their names."""
        for name in macros:
            for _, path in self._definitions[name]:
                self._use(name, Use.NAMED, path)
        self._require_definitions()

    def _walk(self) -> None:
        lines, code, position = self._program.lines, self._program.code, 0
        guards = branches.include_guards(lines)
        roles = self._declarations.roles(code)
        for index, path in branches.walk(lines, guards):
            self._program.check_time()
            line = lines[index]
            if index in guards:
                self.broken_by_a_macro.add(line.words[0])
            if not line.directive:
                for at in range(position, position + len(line.tokens)):
                    if at in roles:
                        self._declare(code.words[at], roles[at], path)
                    if is_name(code.words[at]):
                        self._use(code.words[at], _use_at(code, at), path)
                position += len(line.tokens)
            elif index in self._program.bodies:
                self._define(self._program.bodies[index], path)
            elif line.directive == "error":
                self._dead.add(path)
            elif (line.directive == "undef" or index in guards) and line.tokens:
                self.declared.add(line.words[0])
                self._meanings[Use.TESTED, line.words[0]].add(path)
            elif line.directive.startswith(("if", "elif", "pragma", "line")):
                use = Use.NAMED if line.directive == "pragma" else Use.TESTED
                words = line.words
                for at, word in enumerate(words):
                    only_asked = line.directive.endswith("def") or "defined" in words[:at][-2:]
                    if is_name(word) and only_asked:
                        self._require(word, use, path)
                    elif is_name(word):
                        self._use(word, use, path)

    def _define(self, body: TokenRun, path: Path) -> None:
        self.declared.add(body.macro)
        self.declared.update(body.words[index] for index in self._declarations.roles(body))
        self._definitions[body.macro].append((body, path))
        self._expanded.clear()
        for use in Use:
            self._meanings[use, body.macro].add(path)
        if body.macro in body.words and not body.is_parameter(body.macro):
            self.foreign.add(body.macro)  # it wraps something of its own name

    def _declare(self, name: str, role: Role, path: Path) -> None:
        self.declared.add(name)
        self.broken_by_a_macro.add(name)
        for use in _MEANINGS[role]:
            self._meanings[use, name].add(path)
        if role == Role.FORWARD:
            self._forward.add((name, path))

    def _use(self, first: str, how: Use, start: Path) -> None:
        """Follows one use of a name through the macros that it may expand to."""
        pending = [(first, how, start)]
        while pending:
            self._program.check_time()
            name, use, path = pending.pop()
            self._require(name, use, path)
            for body, defined_on in self._definitions.get(name, ()):
                if branches.excludes(defined_on, path):
                    continue
                both = path | defined_on
                if len(both) > len(start) + _MOST_CONDITIONS:
                    both = path
                pending += self._expand(body, both, tested=how == Use.TESTED)

    def _expand(self, body: TokenRun, path: Path, *, tested: bool) -> list[tuple[str, Use, Path]]:
        if (body, path, tested) in self._expanded:
            return []
        self._expanded.add((body, path, tested))
        for index, role in self._declarations.roles(body).items():
            if not body.is_parameter(body.words[index]):
                self._declare(body.words[index], role, path)
        return [
            (word, Use.TESTED if tested else _use_at(body, index), path)
            for index, word in enumerate(body.words)
            if is_name(word) and not body.is_parameter(word)
        ]

    def _require(self, name: str, use: Use, path: Path) -> None:
        if name in self.foreign or path in (known := self._meanings[use, name]):
            return
        if not (known and branches.covered(path, known, self._dead)):
            self.foreign.add(name)

    def _require_definitions(self) -> None:
        for name, path in self._forward:
            self._require(name, Use.DEFINED, path)


def _use_at(run: TokenRun, index: int) -> Use:
    return Use.CALLED if run.at(index + 1) == "(" else Use.NAMED
