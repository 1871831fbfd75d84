"""What a bundle holds so that the interposer can tell a recorded program's build from any other.

It comes from the project's files as they are now, and from what clang reads of them, so that a hit
is for what was really built. docs/format.md has the layout.
"""

import functools
import os
import re
import struct
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from clkiln.bundle import records
from clkiln.bundle.model import Kernel
from clkiln.bundle.protection import digest
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.late_lines import defined_in, outline_of
from clkiln.compiler.options import Options, macro_name, parse_options
from clkiln.compiler.recorded import macros, upgrade, words
from clkiln.compiler.recorded.confinement import confined, search_in
from clkiln.compiler.recorded.lookups import LookupKind
from clkiln.compiler.recorded.model import (
    GIVEN,
    MARK,
    Recorded,
    RecordedUnit,
    SourceDigest,
    content_digest,
    is_module,
    plain,
    source_digest,
)
from clkiln.compiler.recorded.sealing import sealed
from clkiln.compiler.recorded.survey import CompilerView, Survey
from clkiln.compiler.request import recorded as planning
from clkiln.compiler.request.catalogue import Catalogue
from clkiln.compiler.request.settings import Settings
from clkiln.compiler.run.outcome import Compiled, CompiledProgram
from clkiln.compiler.run.schedule import Runner
from clkiln.compiler.target import Profile, Target
from clkiln.toolchain.host import core_count

_ARGUMENT_INFO = "-cl-kernel-arg-info"
_HIDDEN, _HIDDEN_SIZE = b"\x02", 4
_EXISTS = b"\x01"  # in a digest's place, for a file that is not read
_UNDEFINED, _DEFINED, _HAS_VALUE = range(3)
_Hides = Callable[[bytes], bool]


@dataclass
class Answer:
    kernels: list[Kernel]
    record: bytes = b""  # empty if it can answer no build
    premises: dict[str, bytes] = field(default_factory=dict)  # by target
    warnings: list[Diagnostic] = field(default_factory=list)


class _Unit(NamedTuple):
    recorded: RecordedUnit
    source: bytes
    survey: Survey | None  # a module has none
    readings: dict[str, CompilerView]  # by target
    fingerprint: bytes


class _NoAnswer(Exception):
    """The program is not what a driver makes of the recorded build."""


@dataclass(frozen=True, eq=False)
class Answering:
    catalogue: Catalogue
    settings: Settings
    seal: Callable[[bytes], bytes]
    is_encrypted: bool
    embeds_source: bool

    def of_all(self, programs: Sequence[CompiledProgram]) -> list[Answer | None]:
        with ThreadPoolExecutor(self.settings.jobs or core_count()) as pool:
            return list(pool.map(self._of, programs))

    def _of(self, compiled: CompiledProgram) -> Answer | None:
        planned = compiled.planned
        if not (recorded := planned.program.recorded):
            return None
        answer, tables = self._described(compiled, recorded)
        targets = {item.target.name: item.target for item in planned.items}
        try:
            self._refuse_unknown(recorded.link_options)
            shared, every = planned.program.options, list(targets.values())
            units = [self._read(recorded, unit, shared, every) for unit in recorded.units]
        except _NoAnswer as cause:
            message = f"{planned.program.name} will answer no build, since {cause}"
            answer.warnings.append(Diagnostic("warning", message))
            return answer
        hides: _Hides = _names_something if planned.options.hides_names else lambda _: False
        if self.is_encrypted or planned.options.strip:
            hides = bool
        linking = [os.fsencode(word) for word in recorded.link_options]
        answer.record = (
            records.string_list(_packed(unit, planned.options, hides) for unit in units)
            + records.strings(digest(records.strings(*linking)))
            + _shown(linking, hides)
        )
        premises = functools.cache(functools.partial(self._premises, recorded))
        for result in compiled.results:
            name = _requested(result, compiled.results)
            rows = tuple(_macro_rows(unit, name) for unit in units)
            own = tables[result.target.name]
            table = self.seal(own) if own else b""
            answer.premises[result.target.name] = premises(targets[name], rows, table)
        return answer

    def _described(
        self, compiled: CompiledProgram, recorded: Recorded
    ) -> tuple[Answer, dict[str, bytes]]:
        """Also each target's kernel table, or nothing where the program's says the same."""
        planned, answer = compiled.planned, Answer(compiled.kernels)
        kernels = {result.target.name: result.kernels for result in compiled.results}
        if planned.options.strip and _ARGUMENT_INFO in planned.options.switches:
            items = [replace(item, options=_unstripped(item.options)) for item in planned.items]
            items = [item for item in items if item.target.name in kernels]
            named = Runner.kernels_of(self.catalogue, self.settings, planned, items)
            kernels = {
                one.target.name: named[_requested(one, compiled.results)]
                for one in compiled.results
            }
            answer.kernels = list({k.name: k for own in kernels.values() for k in own}.values())
            message = (
                f"{planned.program.name} keeps the names and types of its kernels' arguments, as "
                f"the application asks for them; to strip them, remove its {_ARGUMENT_INFO}"
            )
            answer.warnings.append(Diagnostic("warning", message))
        common = set(map(astuple, answer.kernels))
        return answer, {
            name: records.pack_kernels(own, with_attributes=True)
            if not common.issuperset(map(astuple, own))
            else b""
            for name, own in kernels.items()
        }

    def _refuse_unknown(self, given: Sequence[str]) -> list[str]:
        kept, refused = words.sort_out(given, self.catalogue.options)
        if refused:
            raise _NoAnswer(f"clkiln cannot honour its option {refused[0]}")
        return kept

    def _read(
        self,
        recorded: Recorded,
        unit: RecordedUnit,
        shared: Sequence[str],
        targets: Sequence[Target],
    ) -> _Unit:
        reader, catalogue = self.settings.reader, self.catalogue
        if is_module(source := reader.read(unit.source)):
            self._refuse_unknown(unit.options)
            return _Unit(unit, source, None, {}, b"")
        device, fingerprint = macros.from_header(reader.read(unit.macros) if unit.macros else b"")
        before = [f"-I{unit.headers}/{GIVEN}"] if unit.given else []
        before += [f"-I{unit.folder(0)}"] if unit.headers and not recorded.device else []
        # The project's own folder stands where it does in the build: format 1 has it last.
        searched = [word for word in (*shared, *unit.build_options) if word.startswith("-I")]
        before += ["-I."] * (searched[:1] == ["-I."])

        @functools.cache
        def options(quoting: str, first: tuple[str, ...]) -> Options:
            kept = self._refuse_unknown([words.read(word, quoting) for word in unit.options])
            return parse_options([*first, *before, *kept, "-I."], catalogue.options)

        def reading(target: Target) -> CompilerView:
            first = tuple(planning.device_words(recorded, unit, target, catalogue))
            added = planning.upgrade_words(recorded, unit, target)
            own = options(planning.quoting_for(recorded, target, catalogue), (*added, *first))
            return CompilerView(profile_of(target, own, catalogue), own, device if first else {})

        def others() -> Iterator[CompilerView]:
            """So that the record is the same for any targets, and their bundles can be merged."""
            return map(reading, likely_targets(catalogue))

        readings = {target.name: reading(target) for target in targets}
        own = list({(r.profile, id(r.options)): r for r in readings.values()}.values())
        if recorded.device:
            seen = replace(
                own[0].options, forced_includes=(unit.macros, *own[0].options.forced_includes)
            )
            reader = confined(reader, unit, seen)
        search = search_in(reader, unit, own[0].options)
        survey = Survey(
            reader, unit.source, source, search, [f"-fmacro-prefix-map={unit.headers}/=/"]
        )
        if any(word.startswith("-D") and unit.marked(word) != word for word in unit.options):
            survey.watched = re.compile(re.escape(os.fsencode(unit.headers)))
        survey.read(own, others)
        if survey.leaks:
            raise _NoAnswer("the path in one of its options is part of its code")
        if self.embeds_source or any(target.profile.read_by_driver for target in targets):
            survey.add_every_branch()
        return _Unit(unit, source, survey, readings, fingerprint)

    def _premises(
        self, recorded: Recorded, target: Target, rows: tuple[bytes, ...], table: bytes
    ) -> bytes:
        """What must hold of a device and its driver for this target's image to be a hit there."""
        if target.profile.read_by_driver:
            return b""
        quoting = planning.quoting_for(recorded, target, self.catalogue)
        alike = words.alike((word for unit in recorded.units for word in unit.options), quoting)
        refused = sum(1 << n for n, one in enumerate(words.QUOTINGS) if one not in alike)
        is_upgraded = recorded.is_upgraded and upgrade.applies_to(target.profile)
        if not (refused or table or any(rows) or is_upgraded):
            return b""
        is_vendors = planning.vendor_of(target, self.catalogue) != planning.PORTABLE
        start = struct.pack("<2I", is_vendors, refused)
        end = struct.pack("<I", upgrade.LEVEL) if is_upgraded else b""
        return start + records.string_list(filter(None, rows)) + records.strings(table) + end


@functools.cache
def likely_targets(catalogue: Catalogue) -> list[Target]:
    """One for each way in which a recording's users may have it read. The first is portable."""
    portable = [
        choice.target
        for choice in catalogue.choose(catalogue.default_targets, Options())
        if planning.vendor_of(choice.target, catalogue) == planning.PORTABLE
    ]
    gpus = (target for target in catalogue.targets() if catalogue.backend(target).device_names)
    return list({target.profile: target for target in (*portable, *gpus)}.values())


def profile_of(target: Target, options: Options, catalogue: Catalogue) -> Profile:
    """One that clang can read source with, which an installed driver's is not."""
    target = likely_targets(catalogue)[0] if target.profile.read_by_driver else target
    listed = planning.device_of(target.name, catalogue) or target  # as it is before any option
    return catalogue.backend(listed).configure(listed, options).profile


def _unstripped(options: Options) -> Options:
    by_file = tuple((file, _unstripped(own)) for file, own in options.by_file)
    return replace(options, strip=False, by_file=by_file)


def _requested(result: Compiled, results: Sequence[Compiled]) -> str:
    """The target's name or, for a fallback, that of one which it stands behind."""
    if result.requested:
        return result.target.name
    return next(o.target.name for o in results if o.parent and o.parent.outputs is result.outputs)


def _macro_rows(unit: _Unit, target: str) -> bytes:
    if not unit.survey:
        return b""
    reading = unit.readings[target]
    tested = unit.survey.tested(reading.options).names
    names = [name for name in tested if macros.is_reserved(name) or name in reading.device]
    if not names:
        return b""
    missing = [name for name in names if name not in reading.device]
    values = {**macros.of_profile(reading.profile, reading.options, missing), **reading.device}

    def row(name: str) -> bytes:
        value = values[name]
        state = _UNDEFINED if value is None else _HAS_VALUE if value and tested[name] else _DEFINED
        text = re.sub(r"\s", "", value or "") if state == _HAS_VALUE else ""
        return records.strings(name, text) + struct.pack("<I", state)

    language = " ".join(words.language_words(unit.recorded.options))
    start = records.strings(b"" if missing else unit.fingerprint, language)
    return start + records.string_list(map(row, names))


@functools.lru_cache(maxsize=4)  # a tuner's programs share their source
def _digest_of(unit: RecordedUnit, source: bytes) -> SourceDigest:
    has_marks = unit.headers and os.fsencode(unit.headers) in source
    return source_digest(os.fsencode(unit.marked(os.fsdecode(source))) if has_marks else source)


def _packed(unit: _Unit, built: Options, hides: _Hides) -> bytes:
    recorded, text, late = unit.recorded, unit.source, built.late_macros
    lines = {line.place: line.value for line in built.late_lines if line.file == recorded.source}
    source = _digest_of(replace(recorded, options=()), outline_of(plain(text)) if lines else text)
    given = [recorded.marked(word) for word in recorded.options if not word.startswith("-I")]
    last = {macro_name(word): at for at, word in enumerate(given) if word.startswith(("-D", "-U"))}
    types = {last[value.name]: value.type for value in late if value.name in last}
    loose, fixed = [], []
    for at, word in enumerate(given):
        head, tail, slot, kind = word, "", 0, ""
        if at in types and (parts := re.fullmatch(r"""(-D\w+=["']?)[^"']+(["']?)""", word)):
            head, tail, kind = parts[1], parts[2], types[at]
        elif found := MARK.search(word):
            head, tail, slot = word[: found.start()], word[found.end() :], int(found[1])
        start, end = os.fsencode(head), os.fsencode(tail)
        if head != word:
            numbers = struct.pack("<4I", at, len(start), len(end), slot)
            loose.append(numbers + records.strings(macro_name(word) if kind else "", kind))
        fixed.append(start + end)
    shape, defined, hints = records.string_list(loose), [], b""
    if lines:
        every = [one.word.encode() for one in defined_in(plain(text))]
        defined = [one for at, one in enumerate(every) if at not in lines]
        hints = bytes(0 if at in lines else digest(one)[0] | 1 for at, one in enumerate(every))
        shape += records.string_list(
            struct.pack("<4I", at, 0, 0, 0) + records.strings(value.name, value.type)
            for at, value in lines.items()
        )
    return b"".join(
        [
            records.strings(digest(records.strings(source.digest, shape, *fixed, *defined))),
            records.strings(digest(source.digest)),
            struct.pack("<I", source.size),
            records.strings(shape),
            _shown(fixed, hides),
            records.string_list(sealed(os.fsencode(one), source.digest) for one in source.folders),
            records.string_list(_lookup_rows(unit, source.digest)),
            records.strings(sealed(hints, source.digest)) if lines else b"",
        ]
    )


def _names_something(word: bytes) -> bool:
    """Any option but one of OpenCL's own switches may."""
    return not re.fullmatch(rb"-cl-[a-z\d-]+|-cl-std=[\w.+]+|-w|-Werror", word)


def _shown(given: Sequence[bytes], hides: _Hides) -> bytes:
    """For messages alone."""
    return records.string_list(_HIDDEN + digest(w)[:_HIDDEN_SIZE] if hides(w) else w for w in given)


def _lookup_rows(unit: _Unit, secret: bytes) -> Iterator[bytes]:
    if not (survey := unit.survey):
        return
    same = survey.same_files()
    numbers = {lookup: number for number, lookup in enumerate(sorted(survey.found), 1)}
    digests: dict[Path, bytes] = {file: content_digest(text) for file, text in survey.texts.items()}
    for lookup in numbers:
        found, (name, kind) = survey.found[lookup], lookup[-1]
        wanted = b"" if not found else _EXISTS if kind & LookupKind.PROBE else digests[found.file]
        links = numbers.get(lookup[:-1], 0), kind, numbers[same[lookup]] if lookup in same else 0
        hidden = sealed(os.fsencode(unit.recorded.marked(name)), secret)
        yield struct.pack("<3I", *links) + records.strings(hidden, wanted)


def digests_in(record: tuple[bytes, bytes]) -> Iterator[bytes]:
    """Of each source and header, from a record in either form. The second hashes a source twice."""
    first, second = record
    for item in records.Cursor(first).string_list() if first else ():
        unit = records.Cursor(item)
        yield unit.string()
        unit.numbers(struct.Struct("<I"))
        unit.string_list()
        yield from (bytes.fromhex(one[-64:].decode()) for one in unit.string_list())
        yield from (header[-33:-1] for header in unit.string_list())
    for item in records.Cursor(second).string_list() if second else ():
        unit = records.Cursor(item)
        unit.string()
        yield unit.string()
        unit.numbers(struct.Struct("<I"))
        unit.string(), unit.string_list(), unit.string_list()
        yield from (lookup[-33:-1] for lookup in unit.string_list())
