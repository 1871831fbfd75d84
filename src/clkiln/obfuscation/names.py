"""The map that the developer keeps: from new names and places back to the real ones."""

import json
import re
from bisect import bisect_right
from collections.abc import Container
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from clkiln.bundle.errors import Error
from clkiln.obfuscation.vocabulary import NEW_NAME

FORMAT = 1

Place = tuple[int, str, int]  # from this column on, a line holds that line of that file

_IN_LOG = re.compile(rf"({NEW_NAME.pattern})(?::(\d{{1,9}})(?::(\d{{1,9}}))?)?")


@dataclass
class ProgramMap:
    name: str
    kept: dict[str, str]  # the program's own names that stay readable, and why
    lines: list[list[Place]]


@dataclass
class NameMap:
    """One map serves a whole bundle, so that a log need not say which program it is from."""

    names: dict[str, str] = field(default_factory=dict)  # by new name
    programs: dict[str, ProgramMap] = field(default_factory=dict)  # by the name that a log shows

    def __post_init__(self) -> None:
        self._new_names: dict[str, str] = {}
        self._count = 0

    def unused_name(self, taken: Container[str]) -> str:
        self._count += 1
        while f"_o{self._count}" in taken:
            self._count += 1
        return f"_o{self._count}"

    def new_name(self, name: str, taken: Container[str]) -> str:
        if name not in self._new_names or self._new_names[name] in taken:
            self._new_names[name] = self.unused_name(taken)
            self.names[self._new_names[name]] = name
        return self._new_names[name]

    def translate(self, log: str) -> str:
        return _IN_LOG.sub(self._original, log)

    def _original(self, found: re.Match[str]) -> str:
        name, line, column = found[1], int(found[2] or 0), int(found[3] or 1)
        if program := self.programs.get(name):
            if 0 < line <= len(program.lines) and (places := program.lines[line - 1]):
                index = bisect_right(places, column, key=lambda place: place[0])
                return "{1}:{2}".format(*places[max(index - 1, 0)])
            return program.name + found[0].removeprefix(name)
        return self.names.get(name, name) + found[0].removeprefix(name)

    def encode(self) -> bytes:
        return json.dumps({"format": FORMAT, **asdict(self)}).encode() + b"\n"

    @classmethod
    def read(cls, path: Path) -> "NameMap":
        try:
            stored: dict[str, Any] = json.loads(path.read_bytes())
            if (version := int(stored["format"])) != FORMAT:
                raise Error(f"{path} has format {version}, and this clkiln reads format {FORMAT}")
            programs = {
                alias: ProgramMap(
                    str(row["name"]),
                    dict(row["kept"]),
                    [[(int(c), str(f), int(n)) for c, f, n in line] for line in row["lines"]],
                )
                for alias, row in stored["programs"].items()
            }
            return cls({new: str(old) for new, old in stored["names"].items()}, programs)
        except OSError as error:
            raise Error(f"cannot read {path}: {error.strerror}") from None
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise Error(f"{path} is not a map that `clkiln build --obfuscate` wrote") from None
