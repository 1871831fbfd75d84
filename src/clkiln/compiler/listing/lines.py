"""A text stage, line by line: what each line does, where it leads, and where it came from."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from clkiln.compiler.errors import AnalysisError
from clkiln.compiler.work import Work

CATEGORIES = ("arithmetic", "scalar", "memory", "local", "image", "control", "sync", "other")


@dataclass(frozen=True, slots=True)
class Place:
    file: str
    line: int


@dataclass(slots=True)
class Line:
    text: str
    function: str = ""  # empty outside any function
    label: str = ""
    opcode: str = ""  # empty unless the line is an instruction
    category: str = ""
    source: Place | None = None
    # Labels and functions that the instruction may pass control to.
    targets: tuple[str, ...] = ()
    falls_through: bool = True
    # Registers in use at this instruction, where that is known.
    live: int | None = None
    live_scalar: int | None = None


@dataclass(frozen=True)
class Dialect:
    """The language of a text stage."""

    label: str  # as Studio shows it
    read: Callable[[str], list[Line]] | None = None  # None if its instructions are not understood
    has_places: bool = True  # whether line tables show in it
    body_first: bool = False  # whether a kernel only calls its body, which stands before it
    # Sets the registers in use at each instruction, where that can be told.
    annotate_live: Callable[[Work, "Listing"], None] | None = None


@dataclass(frozen=True)
class Listing:
    stage: str
    lines: list[Line]
    dialect: Dialect | None = None

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)

    @cached_property
    def functions(self) -> dict[str, list[int]]:
        """The indices of each function's lines."""
        found: dict[str, list[int]] = {}
        for index, line in enumerate(self.lines):
            if line.function:
                found.setdefault(line.function, []).append(index)
        return found

    def functions_of(self, kernel: str) -> list[str]:
        """The kernel, and then every function that it can reach."""
        if kernel not in self.functions:
            raise AnalysisError(f"the {self.stage} listing has no kernel {kernel!r}")
        reached, seen = [kernel], {kernel}
        for function in reached:
            for index in self.functions[function]:
                for target in self.lines[index].targets:
                    if target in self.functions and target not in seen:
                        reached.append(target)
                        seen.add(target)
        return reached

    def lines_of(self, kernel: str) -> list[int]:
        return [index for name in self.functions_of(kernel) for index in self.functions[name]]

    def start_of(self, kernel: str) -> int:
        """The index of the line at which to start reading a kernel."""
        lines = self.lines_of(kernel)
        return min(lines) if self.dialect and self.dialect.body_first else lines[0]

    def mix(self, kernel: str) -> dict[str, int]:
        """Instructions by category, as written: a loop's body counts once."""
        counts = Counter(self.lines[index].category for index in self.lines_of(kernel))
        return {category: counts[category] for category in CATEGORIES}
