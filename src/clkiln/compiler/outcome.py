"""What a build came to: which images each program gets, and what the user is told."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from clkiln.bundle.model import Image, Kernel
from clkiln.compiler import diagnostics
from clkiln.compiler.catalogue import Catalogue
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.errors import BuildError, NoKernel, Unsupported
from clkiln.compiler.job import KERNELS
from clkiln.compiler.kernels import decode_kernels, signature
from clkiln.compiler.plan import Item, Planned
from clkiln.compiler.schedule import Built, Progress
from clkiln.compiler.spool import Spooled
from clkiln.compiler.target import Target


@dataclass(frozen=True, slots=True)
class Compiled:
    """One program for one target. Its stages can be read while the compilation is open."""

    target: Target
    image: Image
    image_stage: str
    outputs: dict[str, Spooled]
    miss: str  # why it had to be compiled; empty when the cache had it
    requested: bool = True  # False for a fallback that ships behind the requested targets

    def read(self, stage: str = "") -> bytes:
        return self.outputs[stage or self.image_stage].read()

    @property
    def kernels(self) -> tuple[Kernel, ...]:
        return decode_kernels(self.read(KERNELS))


@dataclass(frozen=True)
class CompiledProgram:
    planned: Planned
    results: tuple[Compiled, ...]

    @property
    def kernels(self) -> list[Kernel]:
        """Those of every target, each as the first target with argument names has it."""
        table: dict[str, Kernel] = {}
        for data in dict.fromkeys(result.read(KERNELS) for result in self.results):
            for kernel in decode_kernels(data):
                if _detail(kernel) > _detail(table.setdefault(kernel.name, kernel)):
                    table[kernel.name] = kernel
        return list(table.values())


@dataclass
class Compilation:
    programs: list[CompiledProgram] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    files: list[str] = field(default_factory=list)  # every file that was read


def conclude(finished: Sequence[Progress], catalogue: Catalogue, *, with_il: bool) -> Compilation:
    """Raises if any program failed."""
    compilation = Compilation()
    for progress in finished:
        compilation.files += progress.files
        outcomes = list(progress.outcomes.values())
        if len(finished) > 1 and outcomes and all(isinstance(o, NoKernel) for o in outcomes):
            file = progress.planned.program.files[-1]
            compilation.diagnostics.append(
                Diagnostic("note", "skipped: no kernel is defined", file)
            )
            continue
        compilation.diagnostics += _messages(progress)
        compilation.programs.append(_program(progress, catalogue, with_il))
    compilation.diagnostics = list(dict.fromkeys(compilation.diagnostics))
    compilation.files = sorted(set(compilation.files))
    if any(diagnostic.severity == "error" for diagnostic in compilation.diagnostics):
        raise BuildError(*compilation.diagnostics)
    if not compilation.programs:
        raise BuildError("none of the files defines a kernel")
    return compilation


def _messages(progress: Progress) -> list[Diagnostic]:
    items = [item for item in progress.planned.items if item.target.name in progress.outcomes]
    hopeless = all(isinstance(outcome, BuildError) for outcome in progress.outcomes.values())
    hopeless &= len(items) == len(progress.planned.items)
    by_target: dict[str, Sequence[Diagnostic]] = {}
    for item in items:
        outcome = progress.outcomes[item.target.name]
        found = outcome.diagnostics
        if isinstance(outcome, Built):
            found += _signature_errors(progress, item, outcome)
        elif isinstance(outcome, Unsupported) and not (item.named or hopeless):
            cause = next(diagnostic for diagnostic in found if diagnostic.severity == "error")
            found = (replace(cause, severity="warning", message=f"skipped: {cause.message}"),)
        by_target[item.target.name] = found
    return diagnostics.merge(by_target)


def _signature_errors(progress: Progress, item: Item, built: Built) -> tuple[Diagnostic, ...]:
    if not item.replaces:
        return ()
    own = {kernel.name: kernel for kernel in decode_kernels(built.outputs[KERNELS].read())}
    source, problems = item.replaces.files[-1], []
    for expected in decode_kernels(progress.replaced_kernels[item.target.name]):
        found = own.pop(expected.name, None)
        if found is None:
            problems.append(f"the kernel {expected.name} of {source} is missing")
        elif _layout(found) != _layout(expected):
            problems.append(f"{signature(found)} differs from {signature(expected)} in {source}")
    problems += [f"the kernel {name} is not in {source}" for name in own]
    return tuple(Diagnostic("error", problem, item.origin.files[0]) for problem in problems)


def _layout(kernel: Kernel) -> list[tuple[str, bool, int]]:
    """What a host's clSetKernelArg calls depend on."""
    return [(a.kind, a.address_space == "local", a.size) for a in kernel.arguments]


def _detail(kernel: Kernel) -> int:
    return sum(bool(argument.type_name) for argument in kernel.arguments)


def _program(progress: Progress, catalogue: Catalogue, with_il: bool) -> CompiledProgram:
    outcomes = [progress.outcomes.get(item.target.name) for item in progress.planned.items]
    built = {outcome.target.name: outcome for outcome in outcomes if isinstance(outcome, Built)}
    fallbacks: dict[str, Built] = {}
    for backend in catalogue.backends.values() if with_il else ():
        parents = {
            leaf.parent.target: leaf.parent
            for leaf in built.values()
            if leaf.parent and leaf.target.backend == backend.name
        }
        fallbacks |= {target.name: parents[target] for target in backend.fallbacks(list(parents))}
    results = tuple(
        Compiled(
            one.target,
            one.image,
            catalogue.backend(one.target).image_stage,
            one.outputs,
            one.miss,
            requested=name in built,
        )
        for name, one in (built | fallbacks | built).items()
    )
    return CompiledProgram(progress.planned, results)
