"""Turns a plan into jobs and runs them: includes, parent targets, then their children."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from queue import SimpleQueue
from threading import Semaphore

from clkiln.bundle.errors import Error
from clkiln.bundle.model import Image
from clkiln.compiler.backend import run_job
from clkiln.compiler.cache import CachedJob
from clkiln.compiler.catalogue import Catalogue
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.errors import BuildError, Unsupported
from clkiln.compiler.frontend import placed_in_source
from clkiln.compiler.job import KERNELS, SOURCE, Job, Link, Result
from clkiln.compiler.manifest import RememberingReader
from clkiln.compiler.options import Options
from clkiln.compiler.plan import Item, Origin, Planned, read_stage
from clkiln.compiler.source import Inlined, Reader, inlines_alike_in_family, with_extensions
from clkiln.compiler.spool import Spool, Spooled
from clkiln.compiler.store import Store
from clkiln.compiler.target import Profile, Target
from clkiln.toolchain.errors import Cancelled

Task = Callable[[], list["Task"]]


@dataclass(frozen=True, slots=True)
class Built:
    target: Target
    image: Image
    outputs: dict[str, Spooled]  # by stage
    diagnostics: tuple[Diagnostic, ...]
    miss: str  # why it had to be compiled; empty when the cache had it
    parent: "Built | None" = None


@dataclass
class Progress:
    """What has become of one planned program. Tasks write to different keys."""

    planned: Planned
    outcomes: dict[str, Built | BuildError] = field(default_factory=dict)  # by target
    replaced_kernels: dict[str, bytes] = field(default_factory=dict)  # by target
    files: dict[str, None] = field(default_factory=dict)


@dataclass
class Scheduler:
    catalogue: Catalogue
    reader: Reader
    spool: Spool
    store: Store | None
    threads: int
    wanted: Callable[[Target], tuple[str, ...]]
    executor: Executor | None = None
    keep_going: bool = False
    on_finished: Callable[[str, str], None] = lambda program, target: None

    def __post_init__(self) -> None:
        self._includes: Reader | RememberingReader = self.reader
        if self.store and self.reader.allowed_folders is None:
            self._includes = RememberingReader(self.reader, self.store, time.time_ns())
        # With a cluster there are more threads than cores, and most only wait.
        self._cores = Semaphore(core_count() if self.executor else self.threads)

    def run(self, plans: Sequence[Planned]) -> list[Progress]:
        programs = [Progress(planned) for planned in plans]
        tasks: list[Task] = []
        # The longest jobs start first, so that no core is left alone with one at the end.
        for progress in sorted(programs, key=lambda progress: -self._size(progress.planned)):
            families = _alike(progress.planned.items, lambda profile: profile.family)
            tasks += [self._task(self._start, progress, items) for items in families]
        self._drain(tasks)
        return programs

    def _size(self, planned: Planned) -> int:
        files = filter(self.reader.may_include, planned.program.files)
        return sum((self.reader.folder / file).stat().st_size for file in files)

    def _drain(self, tasks: list[Task]) -> None:
        finished: SimpleQueue[Future[list[Task]]] = SimpleQueue()
        running = 0
        with ThreadPoolExecutor(self.threads) as pool:
            try:
                while tasks or running:
                    for task in tasks:
                        pool.submit(task).add_done_callback(finished.put)
                    running += len(tasks) - 1
                    tasks = finished.get().result()
            except BaseException as error:
                self.reader.supervisor.cancel()
                pool.shutdown(cancel_futures=True)
                if not isinstance(error, _Stop):
                    raise

    def _task(
        self, step: Callable[..., list[Task]], progress: Progress, *arguments: object
    ) -> Task:
        """A step whose first argument is the items that fail with it."""

        def task() -> list[Task]:
            try:
                return step(progress, *arguments)
            except Cancelled:
                raise
            except (Error, OSError) as error:
                items = arguments[0]
                assert isinstance(items, list)
                self._fail(progress, items, _as_build_error(error))
                return []

        return task

    def _fail(self, progress: Progress, items: list[Item], error: BuildError) -> None:
        for item in items:
            self._record(progress, item, error)
        if not self.keep_going and not isinstance(error, Unsupported):
            raise _Stop

    def _record(self, progress: Progress, item: Item, outcome: Built | BuildError) -> None:
        progress.outcomes[item.target.name] = outcome
        self.on_finished(progress.planned.program.label, item.target.name)

    def _start(self, progress: Progress, items: list[Item]) -> list[Task]:
        """Reads the files once for items that see the same text, and builds their parents."""
        first = items[0]
        with self._cores:
            text = self._read(progress, first.origin, first.target.profile, first.options)
            links = tuple(
                Link(link.files[0], link.stage, self._read(progress, link, *_view(first)).text)
                for link in first.links
            )
        everything = b"\n".join([text.text, *(link.data for link in links)])
        same, *others = _alike(items, lambda profile: profile)
        tasks = []
        if others and not inlines_alike_in_family(*_view(first), everything):
            items, tasks = same, [self._task(self._start, progress, group) for group in others]
        source = self.spool.add(text.text) if len(items) > 1 else text.text
        roots: dict[tuple[Target, Options], list[Item]] = {}
        for item in items:
            backend = self.catalogue.backend(item.target)
            root = backend.parent(item.target, item.origin.stage, everything) or item.target
            options = with_extensions(item.options, text.requested)
            key = root, options.only_for(self.catalogue.backend(root).options)
            roots.setdefault(key, []).append(replace(item, options=options))
        now, *later = (
            self._task(self._build_root, progress, members, root, source, links)
            for (root, _), members in roots.items()
        )
        return [*tasks, *later, *now()]

    def _read(
        self, progress: Progress, origin: Origin, profile: Profile, options: Options
    ) -> Inlined:
        if origin.stage == SOURCE and profile.read_by_driver:
            from clkiln.compiler.embedded import source_for_driver  # slow to import

            inlined = source_for_driver(origin.files, options, self.reader)
        elif origin.stage == SOURCE:
            inlined = self._includes.inline_includes(origin.files, profile, options)
        else:
            inlined = Inlined(read_stage(self.reader, origin.files[0], origin.stage), origin.files)
        progress.files.update(dict.fromkeys(inlined.files))
        return inlined

    def _build_root(
        self,
        progress: Progress,
        items: list[Item],
        root: Target,
        source: Spooled | bytes,
        links: tuple[Link, ...],
    ) -> list[Task]:
        first = items[0]
        data = source if isinstance(source, bytes) else source.read()
        wanted = tuple(sorted({stage for item in items for stage in self.wanted(item.target)}))
        job = self._job(first, root, {first.origin.stage: data}, links, wanted)
        built = self._build(progress, job)
        parent = job
        if first.replaces:
            inlined = self._read(progress, first.replaces, *_view(first))
            original = replace(first, origin=first.replaces)
            original = replace(original, options=with_extensions(first.options, inlined.requested))
            job = self._job(original, root, {SOURCE: inlined.text}, links, ())
            table = self._build(progress, job).outputs[KERNELS].read()
            progress.replaced_kernels.update({item.target.name: table for item in items})
        for item in items:
            if item.target == root:
                self._record(progress, item, built)
        leaves = [item for item in items if item.target != root]
        return [self._task(self._build_leaf, progress, [leaf], built, parent) for leaf in leaves]

    def _build_leaf(
        self, progress: Progress, items: list[Item], parent: Built, parent_job: Job
    ) -> list[Task]:
        (item,) = items
        stages = (self.catalogue.backend(parent.target).image_stage, KERNELS)
        inputs = {stage: parent.outputs[stage].read() for stage in stages}
        job = self._job(item, item.target, inputs, parent_job.links, self.wanted(item.target))
        try:
            built = self._build(progress, job)
        except BuildError as error:
            raise placed_in_source(parent_job, error) from None
        combined = replace(
            built,
            outputs=parent.outputs | built.outputs,
            diagnostics=parent.diagnostics + built.diagnostics,
            miss=parent.miss or built.miss,
            parent=parent,
        )
        self._record(progress, item, combined)
        return []

    def _job(
        self,
        item: Item,
        target: Target,
        inputs: dict[str, bytes],
        links: tuple[Link, ...],
        wanted: tuple[str, ...],
    ) -> Job:
        backend = self.catalogue.backend(target)
        searched: tuple[str, ...] = ()
        if target.profile.read_by_driver:  # for computed includes, which only it can resolve
            searched = tuple(
                str(self.reader.folder / name) for name in item.options.include_folders
            )
        options = replace(item.options.only_for(backend.options), include_folders=searched)
        folder = f"{self.reader.folder}/"
        # Only these put a path into an image. Leaving it out otherwise lets folders share a cache.
        shows_paths = any(os.fsencode(folder) in data for data in inputs.values())
        return Job(
            target,
            replace(options, forced_includes=()),
            inputs,
            item.origin.files[-1],
            wanted,
            links,
            path_prefixes=(f"{folder}=",) if shows_paths else (),
            epoch=os.environ.get("SOURCE_DATE_EPOCH") or "0",
            limits=self.reader.limits,
        )

    def _build(self, progress: Progress, job: Job) -> Built:
        cached, backend = None, self.catalogue.backend(job.target)
        if self.store and not backend.machine_bound:
            identity = str(self.reader.folder), progress.planned.program.label
            cached = CachedJob(self.store, backend, job, identity)
        result, miss = cached.get() if cached else None, ""
        if result is None:
            miss = cached.why_missed() if cached else "not cached"
            try:
                result = self._run(job)
            except Unsupported as refusal:
                if cached:
                    cached.put_refusal(refusal)
                raise
            if cached:
                cached.put(result)
        outputs = {stage: self.spool.add(data) for stage, data in result.outputs.items()}
        return Built(job.target, result.image, outputs, result.diagnostics, miss)

    def _run(self, job: Job) -> Result:
        supervisor, backend = self.reader.supervisor, self.catalogue.backend(job.target)
        if self.executor is None or backend.machine_bound:
            with self._cores:
                return run_job(backend, job, supervisor)
        future = self.executor.submit(run_job, backend, job)
        try:
            while True:
                try:
                    return future.result(timeout=0.2)
                except TimeoutError:
                    supervisor.raise_if_cancelled()
        finally:
            future.cancel()


class _Stop(Exception):
    """A job has failed, and the rest are not wanted."""


def _alike(items: Sequence[Item], seen_as: Callable[[Profile], Profile]) -> list[list[Item]]:
    groups: dict[object, list[Item]] = {}
    for item in items:
        reads_as = item.origin, item.links, seen_as(item.target.profile), item.options.only_for(())
        groups.setdefault(reads_as, []).append(item)
    return list(groups.values())


def _view(item: Item) -> tuple[Profile, Options]:
    return item.target.profile, item.options


def _as_build_error(error: Exception) -> BuildError:
    if isinstance(error, OSError):
        place = f" ({Path(error.filename).parent})" if error.filename else ""
        return BuildError(f"cannot write a temporary file{place}: {error.strerror}")
    return error if isinstance(error, BuildError) else BuildError(str(error))


def core_count() -> int:
    return len(os.sched_getaffinity(0))
