"""Refuses code that uses more registers than its kernel's descriptor declares.

The assembler accepts it, and on the GPU it would compute with another wave's registers.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from clkiln.backends.amd import code_object, machine_code, operands
from clkiln.backends.amd.code_object import Allocation
from clkiln.backends.amd.targets import PROCESSORS
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.errors import BuildError
from clkiln.compiler.work import Work

_VECTORS, _SCALARS, _OFFSET = "next_free_vgpr", "next_free_sgpr", "accum_offset"
_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|(?:;|//).*|/\*(?s:.*?)\*/')
_KERNEL = re.compile(r'\s*\.amdhsa_kernel\s+"?(.*?)"?\s*')
_FIELD = re.compile(r"\s*\.amdhsa_(\w+)\s+(.*?)\s*")
_NOTE_COUNT = re.compile(rb"(?m)^([ -]*\.([sva]gpr)_count: +)(\d{1,9})\b")
_BANKS = ("sgpr", "vgpr", "agpr")
_RESERVED_SCALARS = 2  # the note counts vcc too

Counts = dict[str, int]  # by bank
_Fields = dict[str, tuple[int, int | None]]


@dataclass(frozen=True)
class _RegisterNeed:
    field: str
    value: int
    register: str  # the highest one used


def check(work: Work, elf: bytes, assembly: bytes = b"") -> dict[str, Counts]:
    """Returns what each kernel uses. `assembly` is the user's text, if the object came from one."""
    if not PROCESSORS[work.target.name].loadable:  # it never runs, and LLVM cannot disassemble it
        return {}
    text = assembly.decode(errors="replace")
    lines = _COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text).split("\n")
    written = _written_fields(lines)
    functions = machine_code.functions(work, elf)
    processor = PROCESSORS[work.target.name]
    allocations = code_object.allocations(elf, processor)
    errors, counts = [], {}
    for kernel in (function for function in functions.values() if function.name in allocations):
        used = machine_code.registers_used(kernel, functions)
        allocation, fields = allocations[kernel.name], written.get(kernel.name, {})
        # An expression's value shows only in the object, rounded up to the allocation unit.
        declared = {
            _VECTORS: allocation.vectors,
            _SCALARS: allocation.scalars,
            _OFFSET: allocation.accumulator_offset,
        }
        declared |= {name: value for name, (_, value) in fields.items() if value is not None}
        needs = {need.field: need for need in _needs(used, declared[_OFFSET])}
        counts[kernel.name] = {
            "sgpr": used["s"],
            "vgpr": needs[_VECTORS].value,
            "agpr": used["a"],
        }
        for need in needs.values():
            if need.value > declared[need.field]:
                line = fields.get(need.field, (0, None))[0]
                errors.append(_error(work, kernel.name, need, declared[need.field], line, lines))
    if assembly:
        errors += _disagreements(work, elf, allocations, written)
    if errors:
        raise BuildError(*errors)
    return counts


def with_true_counts(assembly: bytes, elf: bytes, used: dict[str, Counts]) -> bytes:
    """Raises the counts in the metadata, which runtimes and `analyze` report, after an edit."""
    notes = code_object.kernel_notes(elf)
    stated = {bank: iter([n for n in notes if f".{bank}_count" in n]) for bank in _BANKS}

    def raised(found: re.Match[bytes]) -> bytes:
        bank = found[2].decode()
        needed = used.get(next(stated[bank], {}).get(".name", ""), {}).get(bank, 0)
        if needed <= int(found[3]):
            return found[0]
        if bank == "sgpr":
            needed += _RESERVED_SCALARS
        return b"%s%d" % (found[1], needed)

    return _NOTE_COUNT.sub(raised, assembly)


def _disagreements(
    work: Work, elf: bytes, allocations: dict[str, Allocation], written: dict[str, _Fields]
) -> Iterator[Diagnostic]:
    """Errors for sizes on which the descriptor (for the GPU) and the metadata disagree."""
    for note in code_object.kernel_notes(elf):
        kernel = note[".name"]
        if kernel not in allocations:
            yield work.error(f"the kernel {kernel} has no .amdhsa_kernel")
            continue
        sizes = {
            "group_segment_fixed_size": allocations[kernel].local_memory,
            "private_segment_fixed_size": allocations[kernel].private_memory,
        }
        for field, size in sizes.items():
            if (noted := note[f".{field}"]) != size:
                line = written.get(kernel, {}).get(field, (0, None))[0]
                message = f"{kernel} has .{field} {size} here, but {noted} in .amdgpu_metadata"
                yield work.error(message, line)


def _needs(used: dict[str, int], offset: int) -> Iterator[_RegisterNeed]:
    vector, accumulator = f"v{used['v'] - 1}", f"a{used['a'] - 1}"
    yield _RegisterNeed(_SCALARS, used["s"], f"s{used['s'] - 1}")
    if offset:  # one register file, in which the accumulators follow the vectors
        yield _RegisterNeed(_OFFSET, -(-used["v"] // 4) * 4, vector)
        offset = max(offset, -(-used["v"] // 4) * 4)
    if used["a"] and offset + used["a"] > used["v"]:
        yield _RegisterNeed(_VECTORS, offset + used["a"], accumulator)
    else:
        yield _RegisterNeed(_VECTORS, used["v"], vector)


def _written_fields(lines: list[str]) -> dict[str, _Fields]:
    """By kernel, the line of each field and its value, if that is a plain number."""
    found: dict[str, _Fields] = {}
    fields: _Fields = {}
    for number, line in enumerate(lines, 1):
        if kernel := _KERNEL.fullmatch(line):
            fields = found[kernel[1]] = {}
        elif field := _FIELD.fullmatch(line):
            plain = re.fullmatch(r"0|[1-9]\d{0,8}|0[xX][\da-fA-F]+", field[2])
            fields[field[1]] = number, int(field[2], 0) if plain else None
    return found


def _error(
    work: Work, kernel: str, need: _RegisterNeed, declared: int, line: int, lines: list[str]
) -> Diagnostic:
    cause = f"the kernel {kernel} uses {need.register}"
    if not work.job.name.endswith(".s"):
        advice = "give inline assembly its registers as operands, or list them as clobbered"
        return work.error(f"{cause}, which it was not given; {advice}")
    message = f"{cause}, but declares {declared}; set .amdhsa_{need.field} to {need.value} or more"
    return work.error(message, line, detail=_use(kernel, need, lines))


def _use(kernel: str, need: _RegisterNeed, lines: list[str]) -> str:
    """The first line from the kernel's label on that names the register."""
    start = next(
        (n for n, line in enumerate(lines) if line.strip().replace('"', "") == f"{kernel}:"), 0
    )
    for index in (*range(start, len(lines)), *range(start)):
        for bank, numbers in operands.registers(lines[index]):
            if f"{bank}{numbers.stop - 1}" == need.register:
                return f"  {need.register} is used on line {index + 1}: {lines[index].strip()}"
    return ""
