"""Compiler options, spelled as clBuildProgram and clang spell them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from clkiln.compiler.errors import UsageError, suggestion

STANDARDS = {"CL1.0": 100, "CL1.1": 110, "CL1.2": 120, "CL2.0": 200, "CL3.0": 300}
VALUE_OPTIONS = ("-include", "-D", "-U", "-I")

# Each switch, with those that the specification says it implies.
_SWITCHES: dict[str, tuple[str, ...]] = {
    "-cl-denorms-are-zero": (),
    "-cl-fast-relaxed-math": ("-cl-finite-math-only", "-cl-unsafe-math-optimizations"),
    "-cl-finite-math-only": (),
    "-cl-fp32-correctly-rounded-divide-sqrt": (),
    "-cl-kernel-arg-info": (),
    "-cl-mad-enable": (),
    "-cl-no-signed-zeros": (),
    "-cl-no-subgroup-ifp": (),
    "-cl-single-precision-constant": (),
    "-cl-strict-aliasing": (),
    "-cl-uniform-work-group-size": (),
    "-cl-unsafe-math-optimizations": ("-cl-no-signed-zeros", "-cl-mad-enable"),
}
_LEVELS = {"-O0": 0, "-O1": 1, "-O2": 2, "-O3": 3, "-cl-opt-disable": 0}
_WARNING = re.compile(r"-w|-W[a-z#][\w#+=-]*")
_MACRO = re.compile(r"[A-Za-z_$][\w$]*(\([^)]*\))?(=.*)?", re.DOTALL)
_EXTENSION_CHANGES = re.compile(r"[+-]\w+(,[+-]\w+)*")


@dataclass(frozen=True)
class BackendOption:
    """An option that only one back end reads: `NAME`, or `NAME=VALUE` when it has a pattern."""

    name: str
    value_pattern: str = ""
    value_hint: str = ""


DRIVER_OPTION = BackendOption("--driver-option", ".+", "an option")  # for a vendor's own compiler


@dataclass(frozen=True)
class Options:
    macros: tuple[str, ...] = ()  # -DNAME=VALUE and -UNAME, in the order given
    include_folders: tuple[str, ...] = ()
    forced_includes: tuple[str, ...] = ()
    standard: str = ""  # empty for the target's default
    optimisation: int = 3
    debug: bool = False
    line_tables: bool = False  # source lines without variables: what a listing needs
    warnings: tuple[str, ...] = ()
    switches: tuple[str, ...] = ()  # the -cl-* switches, sorted, with those they imply
    extension_changes: tuple[str, ...] = ()  # +NAME or -NAME
    backend: tuple[tuple[str, str], ...] = ()
    strip: bool = False

    def value(self, name: str) -> str | None:
        """The last value of a back-end option: empty for a bare switch, None when absent."""
        return dict(self.backend).get(name)

    def values(self, name: str) -> list[str]:
        return [value for given, value in self.backend if given == name]

    def only_for(self, known: Iterable[BackendOption]) -> "Options":
        names = {option.name for option in known}
        return replace(self, backend=tuple(pair for pair in self.backend if pair[0] in names))


def build_options(options: Options) -> str:
    """What clBuildProgram still has to be told, once macros and includes are in the text."""
    words = [f"-cl-std={options.standard}"] if options.standard else []
    words += options.switches
    if options.debug:
        words.append("-g")
    if options.optimisation == 0:
        words.append("-cl-opt-disable")
    return " ".join(words)


def parse_options(arguments: Sequence[str], known: Sequence[BackendOption] = ()) -> Options:
    options = Options()
    remaining = iter(arguments)
    for argument in remaining:
        options = _apply(options, argument, remaining, known)
    if options.strip and (options.debug or options.line_tables):
        raise UsageError("--strip removes the debug data that -g asks for; drop one of them")
    return options


def _apply(
    options: Options, argument: str, remaining: Iterator[str], known: Sequence[BackendOption]
) -> Options:
    name, has_value, value = argument.partition("=")
    if prefix := next((prefix for prefix in VALUE_OPTIONS if argument.startswith(prefix)), None):
        return _apply_value(options, prefix, argument.removeprefix(prefix) or next(remaining, ""))
    if argument in _LEVELS:
        return replace(options, optimisation=_LEVELS[argument])
    if argument in _SWITCHES:
        return replace(options, switches=tuple(sorted({*options.switches, *_implied(argument)})))
    if argument == "-g":
        return replace(options, debug=True)
    if argument == "-gline-tables-only":
        return replace(options, line_tables=True)
    if argument == "--strip":
        return replace(options, strip=True)
    if _WARNING.fullmatch(argument):
        return replace(options, warnings=(*options.warnings, argument))
    if name == "-cl-std":
        if value.upper() not in STANDARDS:
            raise UsageError(f"unknown language in {argument}; choose from {', '.join(STANDARDS)}")
        return replace(options, standard=value.upper())
    if name == "-cl-ext":
        if not _EXTENSION_CHANGES.fullmatch(value):
            raise UsageError("-cl-ext takes a list such as +cl_khr_fp16,-cl_khr_fp64")
        return replace(options, extension_changes=(*options.extension_changes, *value.split(",")))
    for option in known:
        if name == option.name:
            if option.value_pattern and not has_value:
                value = next(remaining, "")
            if not re.fullmatch(option.value_pattern, value):
                raise UsageError(f"{name} takes {option.value_hint or 'no value'}, not {value!r}")
            return replace(options, backend=(*options.backend, (name, value)))
    spellings = [*_SWITCHES, *_LEVELS, "-cl-std", "-cl-ext", *(option.name for option in known)]
    raise UsageError(f"unknown option {argument!r}{suggestion(name, spellings)}")


def _apply_value(options: Options, name: str, value: str) -> Options:
    if not value:
        raise UsageError(f"{name} needs a value")
    if name == "-I":
        return replace(options, include_folders=(*options.include_folders, value))
    if name == "-include":
        return replace(options, forced_includes=(*options.forced_includes, value))
    if not _MACRO.fullmatch(value):
        raise UsageError(f"{name}{value} does not start with a macro name")
    # The last word holds, without clang's warning about a macro that is defined twice.
    earlier = f"-D{macro_name(name + value)}"
    replaced = (f"{earlier}=", f"{earlier}(")
    kept = (macro for macro in options.macros if not f"{macro}=".startswith(replaced))
    return replace(options, macros=(*kept, name + value))


def macro_name(option: str) -> str:
    """The macro that a -D or -U is about."""
    return re.split("[=(]", option[2:])[0]


def _implied(switch: str) -> set[str]:
    return {switch}.union(*map(_implied, _SWITCHES[switch]))
