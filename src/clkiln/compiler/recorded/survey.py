"""Each file that a compiler seeks for a source, and what it finds.

Clang tells what is sought, and from which file. `Search` finds it again, and has to agree.
"""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from clkiln.compiler import clang, diagnostics
from clkiln.compiler.errors import BuildError
from clkiln.compiler.options import Options
from clkiln.compiler.recorded import macros
from clkiln.compiler.recorded.lookups import Found, Lookup, LookupKind, LookupStep, Search
from clkiln.compiler.source import includes
from clkiln.compiler.source.directives import scan
from clkiln.compiler.source.includes import Reader
from clkiln.compiler.source.lexer import unescaped, without_comments
from clkiln.compiler.source.search import file_identity
from clkiln.compiler.target import Profile
from clkiln.toolchain.forks import scratch_folder
from clkiln.toolchain.process import Outcome

_STRING = rb'"((?:[^"\\\n]|\\.)*)"'
_EVENT = re.compile(
    rb'^# \d+ %s ([12])\b|^#(\w+) (["<].*[">]) /\* clang -E -dI \*/$|__clkiln_sought (\w+) %s %s'
    % (_STRING, _STRING, _STRING),
    re.MULTILINE,
)
_DIRECTIVE_LINE = re.compile(rb"(?m)^#.*")
_PROBES = {b"include": 0, b"include_next": 2, b"embed": 0}
# Before a group of conditions, these expand each as text, so that it shows what it would seek.
_SHOWING = b"#define __clkiln_spelled(x) #x\n" + b"".join(
    b'#pragma push_macro("__has_%s")\n#undef __has_%s\n' % (probe, probe)
    + b"#define __has_%s(x) __clkiln_sought %s #x __clkiln_spelled(x)\n" % (probe, probe)
    for probe in _PROBES
)
_SHOWN = b"".join(b'#pragma pop_macro("__has_%s")\n' % probe for probe in _PROBES)
_DEFAULT_HEADER = "opencl-c-base.h"
_LISTING = ("-fshow-skipped-includes", "-sys-header-deps", "-header-include-file")


class CompilerView(NamedTuple):
    """How one compiler reads the source."""

    profile: Profile
    options: Options
    device: macros.Values  # its last word on some macros; a forced include says the same


@dataclass
class Survey:
    """What some compilers make of one source."""

    reader: Reader
    file: str
    source: bytes
    search: Search
    flags: Sequence[str] = ()  # more for clang
    replaced: Mapping[object, bytes] = field(default_factory=dict)  # by a file's identity
    reads_copies: bool = True  # which lack the files that clang did not open
    found: dict[Lookup, Found | None] = field(default_factory=dict)
    texts: dict[Path, bytes] = field(default_factory=dict)  # of the files that are read
    failure: str = ""  # the first compiler's, if it cannot read the source
    leaks: set[str] = field(default_factory=set)  # what `watched` finds in the code
    watched: re.Pattern[bytes] | None = None

    def __post_init__(self) -> None:
        self.search = self.search.without_repeats()
        self._done: list[CompilerView] = []
        self._tested: dict[object, macros.Tested] = {}
        self._sought_beside: dict[object, set[object]] = {}  # the folders, for each including file

    def tested(self, options: Options) -> macros.Tested:
        if (key := (len(self.texts), options.macros)) not in self._tested:
            self._tested[key] = macros.tested({self.source, *self.texts.values()}, options.macros)
        return self._tested[key]

    def read(
        self, own: Sequence[CompilerView], others: Callable[[], Iterable[CompilerView]]
    ) -> None:
        """Has clang read it in each way that could seek other files, or show other code."""
        first = own[0]
        spelled = self.source + os.fsencode(" ".join(first.options.macros))
        seeks = first.options.forced_includes or includes.may_read_files(self.source, first.options)
        if not (seeks or (self.watched and self.watched.search(spelled))):
            return
        if not (done := self._done):
            self.failure = self._trace(first)
            done.append(first)
        while True:
            tested = self.tested(first.options)
            names = tested.deciding | set(tested.names if self.watched else ())
            every = (*own, *(others() if any(map(macros.is_reserved, names)) else ()))
            unread = [one for one in every if not any(one is other for other in done)]
            seen = {_difference(reading, names) for reading in done if unread}
            fresh = next((one for one in unread if _difference(one, names) not in seen), None)
            if not fresh:
                return
            self._trace(fresh)
            done.append(fresh)

    def add_every_branch(self) -> None:
        """What embedded source holds, whichever way its conditions go."""
        pending: list[tuple[Lookup, bytes]] = [((), self.source)]
        pending += [(one, self.texts[at.file]) for one, at in self.read_files()]
        seen = set(self.texts)
        while pending:
            parent, text = pending.pop()
            for step in _spelled_out(text):
                found = self.search.find(step, self.found.get(parent))
                if found or step.kind & LookupKind.PROBE:
                    self._add((*parent, step))
                if found and found.file in self.texts and found.file not in seen:
                    seen.add(found.file)
                    pending.append(((*parent, step), self.texts[found.file]))

    def read_files(self) -> list[tuple[Lookup, Found]]:
        found = self.found.items()
        return [(one, at) for one, at in found if at and not one[-1].kind & LookupKind.PROBE]

    def same_files(self) -> dict[Lookup, Lookup]:
        """Where it matters that several names are one file: the first lookup that finds it."""
        imports = any(lookup[-1].kind & LookupKind.IMPORT for lookup in self.found)
        once = {file for file, text in self.texts.items() if imports or _says_once(text)}
        linked = {file for file, folders in self._sought_beside.items() if len(folders) > 1}
        first: dict[object, Lookup] = {}
        return {
            lookup: first.setdefault(file_identity(found.file), lookup)
            for lookup, found in sorted(self.read_files())
            if found.file in once or file_identity(found.file) in linked
        }

    def _trace(self, reading: CompilerView) -> str:
        has_probes = any(b"__has_include" in text for text in (self.source, *self.texts.values()))
        outcome, taken = self._run_listing(reading, [] if has_probes else includes.FORBID_PROBES)
        if outcome.status and not has_probes:
            (outcome, taken), has_probes = self._run_listing(reading, []), True
        included = self._follow(outcome.stdout, reading)
        if not outcome.status:
            self._confirm(included, taken)
        if has_probes:
            self._follow_probes(reading, may_fail=bool(outcome.status))
        if self.watched:
            code = _DIRECTIVE_LINE.sub(b"", outcome.stdout)
            self.leaks.update(map(os.fsdecode, self.watched.findall(code)))
        # On a portable target, enabling an extension defines its macro.
        enabled = includes.enabled_extensions(outcome.stdout, reading.profile.on_request)
        if not set(enabled) <= set(reading.options.pragmas):
            pragmas = (*reading.options.pragmas, *enabled)
            return self._trace(reading._replace(options=replace(reading.options, pragmas=pragmas)))
        errors = (one for one in diagnostics.parse(outcome.log) if one.severity == "error")
        return next((one.message for one in errors), "clang crashed") if outcome.status else ""

    def _run(
        self, reading: CompilerView, flags: Sequence[str], reader: Reader | None = None
    ) -> Outcome:
        reader = reader or self.reader
        budget = reader.limits.expansion_budget()
        action = ["-dI", *self.flags, *flags]
        return reader.preprocess([self.file], reading.profile, reading.options, action, budget)

    def _run_listing(
        self, reading: CompilerView, flags: Sequence[str]
    ) -> tuple[Outcome, list[bytes]]:
        """Also the file of each #include in turn, even where a guard has clang skip it."""
        with scratch_folder() as scratch:
            (listing := scratch / "taken").touch()
            outcome = self._run(reading, [*flags, *_LISTING, str(listing)])
            return outcome, listing.read_bytes().splitlines()

    def _confirm(self, included: Sequence[Lookup], taken: Sequence[bytes]) -> None:
        """Clang has taken the same files, in that order, with some of its own in between."""
        opened = {line: self._opened(os.fsdecode(unescaped(line))) for line in set(taken)}
        rest = map(opened.__getitem__, taken)
        for lookup in included:
            if lookup[-1].kind & LookupKind.FORCED:  # which it does not list if it skips it
                continue
            if not (found := self.found.get(lookup)) or file_identity(found.file) not in rest:
                raise BuildError(f"clkiln cannot tell which {lookup[-1].name} a compiler takes")

    def _follow_probes(self, reading: CompilerView, *, may_fail: bool) -> None:
        """Clang does not tell what `__has_include` seeks, so it reads copies that show it."""
        files = {self.file: self.source}
        files |= {found.path: self.texts[found.file] for _, found in self.read_files()}
        probing, flags = macros.probing(set(files.values()), reading.options.macros), []
        with scratch_folder() as scratch:
            for number, (name, text) in enumerate(files.items()):
                if shown := _with_conditions_shown(text, probing):
                    (copy := scratch / str(number)).write_bytes(shown)
                    flags += ["-remap-file", f"{name};{copy}"]
            if not flags:
                return
            outcome = self._run(reading, flags, self.reader.also_allowing(scratch))
        if outcome.status and not may_fail:
            raise BuildError("clkiln cannot tell which files its __has_include seeks")
        self._follow(outcome.stdout, reading)

    def _follow(self, output: bytes, reading: CompilerView) -> list[Lookup]:
        """Returns the lookup of each #include in turn, but for those of clang's own headers."""
        stack: list[Lookup | None] = [()]  # None in what is the compiler's own, or forwards a name
        included: list[Lookup] = []
        met: dict[object, list[Lookup]] = {}  # for each file, in turn
        sought: Lookup | None = None
        skipped = {_DEFAULT_HEADER, *reading.options.forced_includes[: bool(reading.device)]}
        in_source = True
        for path, flag, *event in _EVENT.findall(output):
            if flag == b"2":
                stack, sought = stack[:-1] or stack, None
                in_source |= len(stack) == 1
            elif flag and path == b"<built-in>" and len(stack) == 1:
                stack.append(())
                in_source = False
            elif flag and self.search.forwards(os.fsdecode(unescaped(path))):
                if sought and sought[-1].kind & LookupKind.IMPORT:
                    raise BuildError(f"clkiln cannot follow its #import of {sought[-1].name}")
                stack.append(None)
            elif flag:
                stack.append(self._entered(sought, unescaped(path), reading) if sought else None)
                sought = None
            elif (parent := stack[-1]) is not None:
                is_forced = not (parent or in_source)
                step, sought = _step_of(*event, is_forced=is_forced), None
                if step.name and not (is_forced and step.name in skipped):
                    self._add(lookup := (*self._seeker(parent, step, met), step))
                    if found := self.found[lookup]:
                        met.setdefault(file_identity(found.file), []).append(lookup)
                    if step.kind & LookupKind.PROBE:
                        continue
                    sought, own = lookup, f"{clang.header_folder(reading.profile.llvm)}/{step.name}"
                    if found or not os.path.isfile(own):  # noqa: PTH113
                        included.append(lookup)
                        # This compiler fails here and makes no image, so a hit may have the file.
                        if not found:
                            del self.found[lookup]
        return included

    def _seeker(
        self, parent: Lookup, step: LookupStep, met: Mapping[object, list[Lookup]]
    ) -> Lookup:
        """Of a file with several names, clang seeks beside the first that it entered."""
        if step.kind & (LookupKind.ANGLED | LookupKind.NEXT) or not (own := self.found.get(parent)):
            return parent
        names = met[file := file_identity(own.file)]
        first = next(one for one in names if not one[-1].kind & LookupKind.PROBE)
        probed, entered = self.found[names[0]], self.found[first]
        if probed is not entered and not self.reads_copies:  # clang 15 goes by that name
            either = (self.search.find(step, one) for one in (probed, entered))
            if len({one and file_identity(one.file) for one in either}) > 1:
                raise BuildError(
                    f"compilers differ on which {step.name} the link {own.name} includes"
                )
        folders = {file_identity(one.file.parent) for one in (own, entered) if one}
        self._sought_beside.setdefault(file, set()).update(folders)
        return first if len(folders) > 1 else parent

    def _add(self, lookup: Lookup) -> None:
        if lookup not in self.found:
            found = self.found[lookup] = self.search.find(lookup[-1], self.found.get(lookup[:-1]))
            if found and not lookup[-1].kind & LookupKind.PROBE and found.file not in self.texts:
                text = self.replaced.get(file_identity(found.file))
                self.texts[found.file] = self.reader.read(str(found.file)) if text is None else text

    def _entered(self, lookup: Lookup, path: bytes, reading: CompilerView) -> Lookup | None:
        found, name = self.found.get(lookup), os.fsdecode(path)
        if not found and name.startswith(f"{clang.header_folder(reading.profile.llvm)}/"):
            return None
        if not (found and file_identity(found.file) == self._opened(name)):
            raise BuildError(f"clkiln cannot tell how a compiler comes to {name}")
        return lookup

    def _opened(self, name: str) -> object:
        """The identity of the file that clang calls so."""
        path = self.search.locate(self.search.here / name)
        return path and file_identity(path)


def _step_of(
    directive: bytes, spelling: bytes, probe: bytes, raw: bytes, expanded: bytes, *, is_forced: bool
) -> LookupStep:
    """From the last groups of `_EVENT`."""
    if probe == b"embed":
        raise BuildError("its source uses __has_embed")
    if probe:
        spelling = unescaped(raw if raw[:1] in b"<\\" else expanded)
    kind = LookupKind.ANGLED if spelling.startswith(b"<") else LookupKind(0)
    kind |= LookupKind.PROBE | _PROBES[probe] if probe else 0
    kind |= {b"include_next": LookupKind.NEXT, b"import": LookupKind.IMPORT}.get(directive, 0)
    kind |= LookupKind.FORCED if is_forced else 0
    return LookupStep(os.fsdecode(spelling[1:-1]), kind)


def _difference(reading: CompilerView, names: set[str]) -> object:
    """Equal for readings that those macros cannot tell apart."""
    profile, options = reading.profile, reading.options
    if not any(name.startswith(profile.flag_macros) for name in names):
        profile = _first_of_family.setdefault(profile.family, profile)
    values = macros.of_profile(profile, options, sorted(names)) | {
        name: value for name, value in reading.device.items() if name in names
    }
    asks = any(name.startswith(("__has_", "__is_")) for name in names)
    return options.macros, *values.items(), asks and (profile.llvm, profile.triple)


_first_of_family: dict[Profile, Profile] = {}


def _with_conditions_shown(data: bytes, probing: set[str]) -> bytes | None:
    scanned = scan(data, lambda: None)
    groups: dict[int, list[bytes]] = {}  # by where each starts
    opened: list[int] = []
    for directive in scanned.directives:
        if directive.name.startswith(b"if"):
            opened.append(directive.start)
        if (
            opened
            and directive.name in (b"if", b"elif")
            and macros.names_in(directive.rest) & probing
        ):
            groups.setdefault(opened[-1], []).append(directive.rest + b"\n")
        elif opened and directive.name == b"endif":
            opened.pop()
    parts, done = [], 0
    for start, conditions in sorted(groups.items()):
        parts += [scanned.text[done:start], _SHOWING, *conditions, _SHOWN]
        done = start
    return b"".join([*parts, scanned.text[done:]]) if groups else None


def _spelled_out(text: bytes) -> Iterable[LookupStep]:
    for directive in scan(text, lambda: None).directives:
        line = b"%s %s" % (directive.name, directive.rest)
        pattern = rb'(?:^|(__has_))(?:include(_next)?|import)[ (]*(?:"([^"]+)"|<([^>]+)>)'
        for probe, is_next, quoted, angled in re.findall(pattern, line):
            flags = {LookupKind.PROBE: probe, LookupKind.NEXT: is_next, LookupKind.ANGLED: angled}
            kind = LookupKind(sum(flag for flag, is_set in flags.items() if is_set))
            yield LookupStep(os.fsdecode(quoted or angled), kind)


def _says_once(text: bytes) -> bool:
    return b"once" in text and bool(re.search(rb"\bonce\b", without_comments(text)))
