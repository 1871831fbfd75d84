"""Finds the words that declare a name, from the shape of the text around them.

Clang cannot parse the branches that it does not take. A declaration that is missed here only
leaves a name readable, so each rule takes just the shapes that can be nothing else.
"""

from dataclasses import dataclass
from enum import Enum, auto

from clkiln.obfuscation.program import ProgramText, TokenRun
from clkiln.obfuscation.tokens import is_name
from clkiln.obfuscation.vocabulary import ATTRIBUTE, BUILTIN_TYPE, KEYWORDS, QUALIFIERS, TAGS

_AFTER_DECLARATOR = {"=", ";", ",", "(", "[", ")", ":", "", *ATTRIBUTE}
_BEFORE_STATEMENT = {";", "{", "}"}
_MACRO_ROUNDS = 3  # how deep macros may hand on a name to declare


class Role(Enum):
    VARIABLE = auto()  # or a type, field, tag, label or enumerator
    FUNCTION = auto()
    FORWARD = auto()  # a prototype, `extern` or `goto`: the definition is elsewhere, if anywhere


@dataclass
class _Brackets:
    """What is known inside one pair of brackets."""

    kind: str  # block, record, enum, for, plain, or declarator for `int a, (*b)[2]`
    storage: str = ""  # typedef or extern, for the current statement
    declaring: bool = False


class Declarations:
    def __init__(self, program: ProgramText) -> None:
        self._program = program
        self._types: set[str] = set()
        self._qualifiers = set(QUALIFIERS)
        self._declared_arguments: dict[str, dict[int, Role]] = {}
        self._roles: dict[TokenRun, dict[int, Role]] = {}
        self._learn_macros()
        self._scan(program.code)  # for its typedefs, which macros use
        for _ in range(_MACRO_ROUNDS):
            self._learn_macros()
            for body in program.bodies.values():
                self._scan(body)
        self._scan(program.code)

    def roles(self, run: TokenRun) -> dict[int, Role]:
        """What each declaring word declares, by its index in the run."""
        return self._roles.get(run, {})

    def _learn_macros(self) -> None:
        for name, bodies in self._program.macros.items():
            cores = [self._last_type_word(body, len(body.words)) for body in bodies]
            if not self._program.takes_arguments(name) and max(cores) < 0:
                self._qualifiers.add(name)
            elif all(self._is_type(body, core) for body, core in zip(bodies, cores, strict=True)):
                self._types.add(name)

    def _scan(self, run: TokenRun) -> None:
        roles = self._roles[run] = {}
        scopes = [_Brackets("block")]
        for index, word in enumerate(run.words):
            self._program.check_time()
            scope = scopes[-1]
            if word in ("(", "[", "{"):
                listed = word == "(" and scope.declaring and run.at(index - 1) == ","
                scopes.append(_Brackets("declarator" if listed else self._bracket_kind(run, index)))
            elif word in (")", "]", "}"):
                closed = scopes.pop() if len(scopes) > 1 else scope
                if closed.kind in ("record", "enum"):
                    scopes[-1].declaring = True
            elif word == ";":
                scope.storage, scope.declaring = "", False
            elif word in ("typedef", "extern"):
                scope.storage = word
            elif is_name(word) and word not in KEYWORDS and not BUILTIN_TYPE.fullmatch(word):
                if role := self._role(run, index, scope):
                    roles[index] = role
                if run.at(index + 1) == "(" and (given := self._declared_arguments.get(word)):
                    for position, span in enumerate(run.arguments(index + 1)):
                        if len(span) == 1 and position in given:
                            roles[span[0]] = given[position]
        for index, role in roles.items():
            if run.parameters and run.words[index] in run.parameters:
                position = run.parameters.index(run.words[index])
                self._declared_arguments.setdefault(run.macro, {})[position] = role

    def _bracket_kind(self, run: TokenRun, index: int) -> str:
        if run.words[index] != "{":
            return "for" if run.at(index - 1) == "for" else "plain"
        before = self._before(run, index)
        if is_name(run.at(before)) and run.at(before) not in TAGS:
            before = self._before(run, before)
        if run.at(before) in TAGS:
            return "enum" if run.at(before) == "enum" else "record"
        return "plain" if run.at(index - 1) in ("=", ",") else "block"

    def _role(self, run: TokenRun, index: int, scope: _Brackets) -> Role | None:
        before, after = run.at(self._before(run, index)), run.at(index + 1)
        if "##" in (before, after) or before == "#":
            return None
        if before in TAGS:
            return Role.VARIABLE if after == "{" else Role.FORWARD
        if before == "goto":
            return Role.FORWARD
        if scope.kind == "enum":
            return Role.VARIABLE if before in ("{", ",") else None
        if after == ":" and before in _BEFORE_STATEMENT and scope.kind == "block":
            return Role.VARIABLE
        if after not in _AFTER_DECLARATOR or not self._follows_type(run, index, scope):
            return None
        if scope.storage == "typedef":
            self._types.add(run.words[index])
        if after == "(" and not self._program.takes_arguments(run.words[index]):
            following = run.closer(index + 1) + 1
            while run.at(following) in ATTRIBUTE:
                following = run.closer(following + 1) + 1
            scope.storage = ""
            return Role.FUNCTION if run.at(following) in ("{", "") else Role.FORWARD
        scope.declaring = scope.kind != "plain"
        return Role.FORWARD if scope.storage == "extern" and after != "=" else Role.VARIABLE

    def _follows_type(self, run: TokenRun, index: int, scope: _Brackets) -> bool:
        core = self._last_type_word(run, index)
        word, between = run.at(core), run.words[core + 1 : index]
        if self._is_type(run, core):
            return True
        if word in (",", "}"):  # `int a, b` and `struct {...} b`
            return scope.declaring
        if word == "(":  # `float (*rows)[4]`
            closes = between[:1] in (["*"], ["^"]) and run.at(index + 1) == ")"
            typed = scope.kind == "declarator" or self._is_type(
                run, self._last_type_word(run, core)
            )
            return closes and typed
        if word in ("", *_BEFORE_STATEMENT):  # `static twice(int v)`
            return "static" in between
        if any(place in run.after_directive for place in range(core + 1, index + 1)):
            return False
        if word == ")" and core in run.partner:  # `VECTOR(float, 4) sum`
            core = run.partner[core] - 1
            if not self._program.takes_arguments(run.at(core)) or run.at(index + 1) == ";":
                return False
        elif not is_name(word) or word in KEYWORDS or self._is_value_macro(word):
            return False
        leading = run.at(core - 1)
        starts = leading in _BEFORE_STATEMENT or leading in self._qualifiers
        return starts or (word != ")" and "*" not in between)

    def _is_value_macro(self, word: str) -> bool:
        endings = (body.at(len(body.words) - 1) for body in self._program.macros.get(word, ()))
        return any(not (is_name(ending) or ending in (")", "*")) for ending in endings)

    def _is_type(self, run: TokenRun, index: int) -> bool:
        word = run.at(index)
        return (
            (word in self._types and not run.is_parameter(word))
            or bool(BUILTIN_TYPE.fullmatch(word))
            or (is_name(word) and run.at(index - 1) in TAGS)
        )

    def _last_type_word(self, run: TokenRun, index: int) -> int:
        """The index of the nearest word before `index` that is no star or qualifier."""
        index = self._before(run, index)
        while run.at(index) in self._qualifiers or run.at(index) == "*":
            index = self._before(run, index)
        return index

    @staticmethod
    def _before(run: TokenRun, index: int) -> int:
        index -= 1
        while run.at(index) == ")" and run.at(run.partner.get(index, 0) - 1) in ATTRIBUTE:
            index = run.partner[index] - 2
        return index
