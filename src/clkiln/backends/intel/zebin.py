"""Reads the kernels of a zebin from its `.ze_info` section."""

import re
from typing import Any

from clkiln.backends.intel import elf
from clkiln.bundle.model import Argument, Kernel
from clkiln.compiler.errors import BuildError
from clkiln.compiler.kernels import argument_kind

INFO_SECTION = ".ze_info"
CODE_PREFIX = ".text."

_ATTRIBUTES = re.compile(rb"(?m)^( +)user_attributes:\n(?:\1 .*\n)*")
# Not the program's: the compiler adds it to hold functions and symbols.
_PLACEHOLDER_KERNEL = "Intel_Symbol_Table_Void_Program"


def parse_info(text: bytes) -> dict[str, Any]:
    """Parses `.ze_info`. Scalars stay strings, or a kernel named `on` would be read as true."""
    import yaml

    try:
        return dict(yaml.load(text, yaml.CBaseLoader))
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise BuildError(f"the zebin's {INFO_SECTION} cannot be read: {error}") from None


def _info(binary: elf.Binary) -> dict[str, Any]:
    section = binary.section(INFO_SECTION)
    if section is None:
        raise BuildError(f"not a zebin: it has no {INFO_SECTION}")
    return parse_info(section.data)


def _by_kernel(rows: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    return {row["name"]: row for row in rows if row["name"] != _PLACEHOLDER_KERNEL}


def kernel_info(binary: elf.Binary) -> dict[str, dict[str, Any]]:
    return _by_kernel(_info(binary).get("kernels", []))


def without_attributes(image: bytes) -> bytes:
    """A launch goes by `execution_env`, which repeats those that matter."""
    binary = elf.read(image)
    for section in (one for one in binary.sections if one.name == INFO_SECTION):
        section.data = _ATTRIBUTES.sub(b"", section.data)
    return elf.write(binary)


def code_size(section: elf.ZebinSection) -> int:
    """The section's size, less the zeros that pad it for the instruction prefetcher."""
    end = max((symbol.offset + symbol.size for symbol in section.symbols), default=0)
    return len(section.data) if any(section.data[end:]) else end


def kernels(image: bytes) -> list[Kernel]:
    info = _info(elf.read(image))
    described = _by_kernel(info.get("kernels_misc_info", []))
    table = []
    for name, row in _by_kernel(info.get("kernels", [])).items():
        arguments = tuple(map(_argument, described.get(name, {}).get("args_info", ())))
        size = [int(extent) for extent in row["execution_env"].get("required_work_group_size", ())]
        table.append(Kernel(name, arguments, (size[0], size[1], size[2]) if size else None))
    return table


def _argument(row: dict[str, str]) -> Argument:
    type_name, _, size = row["type_name"].rpartition(";")
    space, access = (
        row[key].strip("_").lower() for key in ("address_qualifier", "access_qualifier")
    )
    qualifiers = row["type_qualifiers"].replace("NONE", "").split()
    kind = argument_kind(type_name, space, access, is_pipe="pipe" in qualifiers)
    return Argument(
        name=row.get("name", ""),
        type_name=type_name,
        kind=kind,
        address_space=space,
        access=access,
        qualifiers=" ".join(word for word in qualifiers if word != "pipe"),
        size=int(size) if kind == "value" else 0,
    )
