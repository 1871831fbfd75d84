"""Turns a job with facts into one that builds its kernels' versions, from IR.

The general kernels come from a job of their own, which no fact changes.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from clkiln.bundle.model import Kernel
from clkiln.bundle.versions import BUFFER, IMAGE, INPUT, ArgumentRule, Threads, Version
from clkiln.compiler.errors import suggestion
from clkiln.compiler.facts import ALIGNMENT, Facts
from clkiln.compiler.frontend import BITCODE
from clkiln.compiler.ir.versions import traits
from clkiln.compiler.ir.versions.making import Made, Sharing, VersionOrder
from clkiln.compiler.ir.versions.traits import Traits
from clkiln.compiler.job import SOURCE, Job
from clkiln.compiler.options import Options
from clkiln.compiler.work import Work

FINDINGS = "_versions"  # an output of the job, as JSON
IR = "ll"
# An image must have a kernel, also where it is there only to choose the sizes of groups.
_NO_KERNEL = b"kernel void none(global int *unused) {}"

WorkOn = Callable[[Job], Work]
Specialiser = Callable[[WorkOn, Work, Sequence[VersionOrder]], Made]


class TableOutcome(NamedTuple):
    """What became of one table of facts."""

    version: Version | None = None
    refusal: str = ""
    mistake: str = ""  # in the table


class Findings(NamedTuple):
    tables: list[TableOutcome]
    traits: dict[str, Traits]  # by kernel

    def encode(self) -> bytes:
        return json.dumps(self).encode()

    @classmethod
    def decode(cls, data: bytes) -> "Findings":
        def version(row: list) -> Version:  # type: ignore[type-arg]
            read = Version(*row)
            rules = tuple(ArgumentRule(*rule) for rule in read.rules)
            return read._replace(rules=rules, threads=read.threads and Threads(*read.threads))

        rows, by_kernel = json.loads(data)
        tables = [TableOutcome(row and version(row), *rest) for row, *rest in rows]
        return cls(tables, {name: Traits(*row) for name, row in by_kernel.items()})


class _Mistake(Exception):
    pass


def job_for_versions(job: Job, work_on: WorkOn, specialise: Specialiser) -> tuple[Job, Findings]:
    general = replace(job, options=replace(job.options, launches=()))
    named = work = work_on(general)
    if job.options.strip:
        named = work_on(replace(general, options=_unstripped(general.options)))
    found = work.with_llvm(traits.read, named.stage(BITCODE))
    kernels = {kernel.name: kernel for kernel in named.kernels}
    orders: dict[Facts, VersionOrder] = {}
    tables = []
    for facts in job.options.launches:
        if facts.kernel not in kernels:  # an #if may leave it out
            tables.append(TableOutcome())
            continue
        own = found[facts.kernel]
        try:
            version = _version(facts, kernels[facts.kernel], own)
        except _Mistake as mistake:
            tables.append(TableOutcome(mistake=str(mistake)))
            continue
        if refusal := _refusal(facts, own):
            tables.append(TableOutcome(refusal=refusal))
            continue
        if facts.changes_code:
            name = f"{facts.kernel}__version{len(orders) + 1}"
            order = orders.setdefault(facts.in_code, _order(facts, name, own))
            version = version._replace(name=order.name)
        tables.append(TableOutcome(version))
    made = specialise(work_on, work, list(orders.values())) if orders else Made(b"", {})
    for at, finding in enumerate(tables):
        if finding.version and (refusal := made.refusals.get(finding.version.name, "")):
            rest = finding.version._replace(name="") if finding.version.chooses_group else None
            tables[at] = TableOutcome(rest, refusal)
    inputs = {IR: made.ir} if made.ir else {SOURCE: _NO_KERNEL}
    return replace(general, inputs=inputs, links=()), Findings(tables, found)


def _refusal(facts: Facts, own: Traits) -> str:
    if own.obstacle:
        return own.obstacle
    if facts.items and not own.keeps_to_itself:
        return "its work-items may depend on one another"
    is_open = facts.choose_group and not (facts.group or own.ignores_group)
    return "its results may depend on its group" if is_open else ""


def _unstripped(options: Options) -> Options:
    by_file = tuple((file, _unstripped(own)) for file, own in options.by_file)
    return replace(options, strip=False, by_file=by_file)


def _place(name: str, known: dict[str, int], kind: str) -> int:
    if name not in known:
        raise _Mistake(f"it has no {kind} argument {name!r}{suggestion(name, known)}")
    return known[name]


def _version(facts: Facts, kernel: Kernel, own: Traits) -> Version:
    """What a launch is checked against: every fact, also those that the code does not use."""
    rules = []
    for name, value in facts.values:
        index = _place(name, own.integers, "integer")
        ones = (1 << 8 * kernel.arguments[index].size) - 1
        if not -(ones + 1) // 2 <= value <= ones:
            raise _Mistake(f"{value} does not fit its argument {name!r}")
        rules.append(ArgumentRule(index, ones, value & ones))
    for name, factor in facts.multiples:
        rules.append(ArgumentRule(_place(name, own.integers, "integer"), factor - 1))
    for name in facts.aligned:
        rules.append(ArgumentRule(_place(name, own.buffers, "buffer"), ALIGNMENT - 1))
    for name in facts.distinct:
        rules.append(ArgumentRule(_place(name, own.buffers, "buffer"), is_distinct=True))
    required = kernel.required_work_group_size
    if required and facts.group and facts.group != required:
        raise _Mistake(f"it requires the group {list(required)}")
    threads, chosen = None, facts.choose_group
    if facts.items and chosen:
        threads, chosen = Threads(chosen, facts.items), None
    flags = facts.zero_offset or bool(threads), bool(chosen), own.ignores_group
    group = facts.group or chosen or (0, 0, 0)
    sizes = facts.sizes if facts.least_size or facts.most_size else None
    kinds = _kinds(kernel, own)
    return Version(kernel.name, "", group, *flags, kinds, tuple(rules), threads, sizes)


def _kinds(kernel: Kernel, own: Traits) -> tuple[int, ...]:
    kinds = {at: IMAGE for at, one in enumerate(kernel.arguments) if one.kind == "image"}
    for at in own.buffers.values():
        kinds[at] = BUFFER if at in own.written or own.has_stray_pointers else INPUT
    kinds |= {at: kernel.arguments[at].size for at in own.integers.values()}
    return tuple(kinds.get(at, 0) for at in range(len(kernel.arguments)))


def _order(facts: Facts, name: str, own: Traits) -> VersionOrder:
    unaliased = {own.buffers[one] for one in facts.distinct}
    if unaliased and unaliased >= set(own.written):  # the others may overlap, as none is written
        unaliased = set(own.buffers.values())
    if own.shares_memory:  # LLVM would take a barrier or an atomic to leave such memory as it is
        unaliased -= set(own.written)
    seen = facts.group if facts.group and not own.ignores_group else (1, 1, 1)
    return VersionOrder(
        facts.kernel,
        name,
        {own.integers[one]: value for one, value in facts.values},
        {own.integers[one]: factor for one, factor in facts.multiples},
        () if own.has_stray_pointers else tuple(sorted(unaliased)),
        tuple(own.buffers[one] for one in facts.aligned),
        facts.choose_group if facts.items else facts.group,
        facts.zero_offset,
        Sharing(facts.items, facts.items_apart, seen, facts.recorded) if facts.items else None,
        facts.resident_groups,
    )
