"""The `.info` lines of hand-written assembly, which become `.ze_info`, checked against its code."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from clkiln.backends.intel import zebin
from clkiln.backends.intel.disassembler import ENTRIES
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.errors import BuildError

# The part of YAML that Intel's runtime reads.
_LINE = re.compile(r" {0,40}(- +)?\w+:( +(\[[\w, ]*\]|'[^']*'|[\w.][^\[\]{}#:]*))? *|---|\.\.\.| *")
_NUMBER = r"\d{1,9}"
# The values that clkiln itself reads. Intel's decoder checks the others.
_VALUES = {
    "grf_count": (r"32|64|96|128|160|192|256", "128, or 256 where the GPU has that mode"),
    "simd_size": (r"1|8|16|32", "1, 8, 16 or 32"),
    "required_work_group_size": (rf"\[( *{_NUMBER} *,){{2}} *{_NUMBER} *\]", "[ X, Y, Z ]"),
    "type_name": (rf"'.*;{_NUMBER}'|\S*;{_NUMBER}", "'TYPE;SIZE'"),
    **dict.fromkeys(("slm_size", "size", "spill_size", "barrier_count"), (_NUMBER, "a number")),
}


class Descriptor:
    def __init__(self, file: str, lines: Mapping[int, str]) -> None:
        self._file = file
        self._lines = dict(lines)  # by their number in the file
        self._numbers = list(lines)
        self._moved: set[int] = set()
        for number, text in lines.items():
            self._check_line(number, text)
        # For each kernel's section: its line, and each setting's value and line.
        self._kernels: dict[str, tuple[int, dict[str, tuple[str, int]]]] = {}
        for kernel in self._entries(self._compose(), "kernels").value:
            settings = self._entries(kernel, "execution_env")
            for key in ("grf_count", "simd_size"):
                self._entries(settings, key)
            self._kernels[f"{zebin.CODE_PREFIX}{self._entries(kernel, 'name').value}"] = (
                self._line(kernel),
                {key.value: (value.value, self._line(key)) for key, value in settings.value},
            )

    def _check_line(self, number: int, text: str) -> None:
        if not _LINE.fullmatch(text):
            raise self._error(number, "expected `KEY: VALUE` or `- KEY: VALUE` after .info")
        key, _, value = text.lstrip(" -").partition(":")
        if key in _VALUES and not re.fullmatch(_VALUES[key][0], value.strip()):
            raise self._error(number, f"{key} takes {_VALUES[key][1]}")

    def _compose(self) -> Any:
        import yaml

        if not any(":" in text for text in self._lines.values()):
            raise self._error(0, f"there is no {zebin.INFO_SECTION} section with .info lines")
        try:
            return yaml.compose("\n".join(self._lines.values()), yaml.CBaseLoader)
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            number = self._numbers[min(mark.line, len(self._numbers) - 1) if mark else 0]
            raise self._error(number, str(getattr(error, "problem", error))) from None

    def _entries(self, node: Any, key: str) -> Any:
        pairs = node.value if getattr(node, "id", "") == "mapping" else ()
        found = next((value for name, value in pairs if name.value == key), None)
        if found is None or (key == "kernels" and found.id != "sequence"):
            raise self._error(self._line(node), f"{key} is missing here")
        return found

    def _line(self, node: Any) -> int:
        return int(self._numbers[min(node.start_mark.line, len(self._numbers) - 1)])

    def check_register(self, section: str, register: int, line: int) -> None:
        # Shared functions run on the registers of whichever kernel calls them.
        users = [self._kernels[section]] if section in self._kernels else self._kernels.values()
        for _, settings in users:
            count, declared_at = settings["grf_count"]
            if register >= int(count):
                raise self._error(
                    line,
                    f"this uses r{register}, but the kernel declares {count} registers; "
                    f"use fewer, or change grf_count on line {declared_at}",
                )

    def move_entry(self, section: str, key: str, offset: int, line: int) -> None:
        _, settings = self._kernels.get(section, (0, {}))
        if key not in settings:
            raise self._error(line, f"the .info lines of {section} have no {key}")
        number = settings[key][1]
        self._lines[number] = re.sub(r"(: *).*", rf"\g<1>{offset}", self._lines[number])
        self._moved.add(number)

    def finish(self, sections: Collection[str]) -> bytes:
        for section, (line, settings) in self._kernels.items():
            if section not in sections:
                raise self._error(line, f"this kernel has no section {section}")
            for key in ENTRIES:
                if key in settings and settings[key][1] not in self._moved:
                    raise self._error(settings[key][1], f"{section} has no `.entry {key}`")
        return "".join(f"{text}\n" for text in self._lines.values()).encode()

    def _error(self, line: int, message: str) -> BuildError:
        return BuildError(Diagnostic("error", message, self._file, line))
