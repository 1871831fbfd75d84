"""Compiles programs: plans them, runs their jobs, and gathers the images."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path

from clkiln.compiler import cache
from clkiln.compiler.catalogue import Catalogue
from clkiln.compiler.errors import UsageError, suggestion
from clkiln.compiler.limits import Limits
from clkiln.compiler.outcome import Compilation, conclude
from clkiln.compiler.plan import Planned, Planner
from clkiln.compiler.program import ProgramSpec
from clkiln.compiler.schedule import Built, Scheduler, core_count
from clkiln.compiler.source import Reader
from clkiln.compiler.spool import Spool
from clkiln.compiler.target import Target
from clkiln.toolchain.process import Supervisor

ASSEMBLY = "asm"  # stands for each back end's own assembly stage


@dataclass(frozen=True)
class Settings:
    jobs: int | None = None  # None: one for each core
    cache: bool = True
    emit: tuple[str, ...] = ()  # stages to keep beside the images
    with_il: bool = True
    keep_going: bool = False
    limits: Limits = field(default_factory=Limits)
    folder: Path = field(default_factory=Path.cwd)  # what relative paths start from
    allowed_folders: tuple[Path, ...] | None = None  # for includes; None allows any
    spool_folder: Path | None = None
    executor: Executor | None = None
    supervisor: Supervisor = field(default_factory=Supervisor)  # cancels from another thread
    # Told the count of finished items, their total, and the latest one's name.
    on_progress: Callable[[int, int, str], None] = lambda done, total, name: None

    @property
    def reader(self) -> Reader:
        return Reader(self.limits, self.supervisor, self.folder, self.allowed_folders)


def plan(
    catalogue: Catalogue, programs: Sequence[ProgramSpec], settings: Settings
) -> list[Planned]:
    planner = Planner(catalogue, settings.reader, with_il=settings.with_il)
    return [planner.plan(program) for program in programs]


def stages_of(catalogue: Catalogue, target: Target, names: Sequence[str]) -> tuple[str, ...]:
    assembly = catalogue.backend(target).assembly_stage
    return tuple(sorted({assembly if name == ASSEMBLY else name for name in names}))


@contextlib.contextmanager
def compile_programs(
    catalogue: Catalogue, programs: Sequence[ProgramSpec], settings: Settings
) -> Iterator[Compilation]:
    _check_stages(catalogue, settings.emit)
    size_limit = cache.size_limit()
    plans = plan(catalogue, programs, settings)
    items = [item for planned in plans for item in planned.items]
    for backend in dict.fromkeys(catalogue.backend(item.target) for item in items):
        for component in backend.components:
            component.install(supervisor=settings.supervisor)
    store = cache.job_store() if settings.cache else None
    settings.on_progress(0, len(items), "")
    counter = iter(range(1, len(items) + 1))
    with contextlib.closing(Spool(settings.spool_folder)) as spool:
        finished = Scheduler(
            catalogue,
            settings.reader,
            spool,
            store,
            settings.jobs or core_count(),
            lambda target: stages_of(catalogue, target, settings.emit),
            settings.executor,
            settings.keep_going,
            lambda name, target: settings.on_progress(
                next(counter, len(items)), len(items), f"{name} for {target}"
            ),
        ).run(plans)
        outcomes = [outcome for progress in finished for outcome in progress.outcomes.values()]
        if store and any(isinstance(outcome, Built) and outcome.miss for outcome in outcomes):
            store.trim(size_limit)
        compilation = conclude(finished, catalogue, with_il=settings.with_il)
        compilation.files = [settings.reader.from_here(name) for name in compilation.files]
        yield compilation


def _check_stages(catalogue: Catalogue, names: Sequence[str]) -> None:
    steps = (step for backend in catalogue.backends.values() for step in backend.steps)
    known = {stage for step in steps for stage in step.results if not stage.startswith("_")}
    known.add(ASSEMBLY)
    for name in names:
        if name not in known:
            hint = suggestion(name, known) or f"; choose from {', '.join(sorted(known))}"
            raise UsageError(f"unknown stage {name!r}{hint}")
