"""Reads the kernels of a zebin from its `.ze_info` section."""

from dataclasses import dataclass
from typing import Any

from clkiln.backends.intel import elf
from clkiln.bundle.model import Argument, Kernel
from clkiln.compiler.errors import BuildError

INFO_SECTION = ".ze_info"
CODE_PREFIX = ".text."

# Not the program's: the compiler adds it to hold functions and symbols.
_PLACEHOLDER_KERNEL = "Intel_Symbol_Table_Void_Program"


@dataclass(frozen=True)
class ZebinResources:
    registers: int  # what each thread is given, not what it uses
    simd_size: int  # work-items in one thread
    local_memory: int  # bytes for a work-group
    private_memory: int  # bytes for a work-item, spills included
    spill_memory: int  # bytes for a thread
    code_size: int
    barriers: int


def parse_info(text: bytes) -> dict[str, Any]:
    """Every scalar stays a string, since YAML would read a kernel named `on` as true."""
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


def kernel_info(image: bytes) -> dict[str, dict[str, Any]]:
    return _by_kernel(_info(elf.read(image)).get("kernels", []))


def resources(image: bytes) -> dict[str, ZebinResources]:
    binary = elf.read(image)
    return {
        name: _resources(row, binary.section(CODE_PREFIX + name))
        for name, row in _by_kernel(_info(binary).get("kernels", [])).items()
    }


def _resources(kernel: dict[str, Any], code: elf.ZebinSection | None) -> ZebinResources:
    settings = kernel["execution_env"]
    lanes = int(settings["simd_size"])
    thread_bytes = {"private_space": 0, "spill_fill_space": 0, "single_space": 0}
    for buffer in kernel.get("per_thread_memory_buffers", ()):
        copies = lanes if buffer.get("is_simt_thread") == "true" else 1
        thread_bytes[buffer["usage"]] += int(buffer["size"]) * copies
    # Newer compilers put both kinds in one space, and give the spills' share apart.
    spills = int(settings.get("spill_size", thread_bytes["spill_fill_space"]))
    return ZebinResources(
        registers=int(settings["grf_count"]),
        simd_size=lanes,
        local_memory=int(settings.get("slm_size", 0)),
        private_memory=-(-sum(thread_bytes.values()) // lanes),
        spill_memory=spills,
        code_size=code_size(code) if code else 0,
        barriers=int(settings.get("barrier_count", 0)),
    )


def code_size(section: elf.ZebinSection) -> int:
    """Without the zeros that follow the code, for the instruction prefetcher to read."""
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
    if "pipe" in qualifiers:
        kind = "pipe"
    elif type_name in ("sampler_t", "queue_t"):
        kind = type_name.removesuffix("_t")
    elif access != "none":
        kind = "image"
    else:
        kind = "value" if space == "private" else "pointer"
    return Argument(
        name=row.get("name", ""),
        type_name=type_name,
        kind=kind,
        address_space=space,
        access=access,
        qualifiers=" ".join(word for word in qualifiers if word != "pipe"),
        size=int(size) if kind == "value" else 0,
    )
