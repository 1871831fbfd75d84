"""Runs a plan on a pool of threads: reads the files, then builds the nodes of their job graph."""

import contextlib
import itertools
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Semaphore
from typing import NamedTuple

from clkiln.bundle.errors import Error
from clkiln.bundle.model import Kernel
from clkiln.compiler.backend import Backend, run_job, working_on
from clkiln.compiler.errors import BuildError, Unsupported
from clkiln.compiler.frontend import placed_in_source
from clkiln.compiler.job import SOURCE, Job, Result
from clkiln.compiler.kernels import mismatches
from clkiln.compiler.options import for_file
from clkiln.compiler.request.catalogue import Catalogue
from clkiln.compiler.request.plan import Item, Origin, Planned, read_stage
from clkiln.compiler.request.settings import Settings
from clkiln.compiler.run.cache import cached_result
from clkiln.compiler.run.graph import Node, job_graph, reading_groups, with_inputs
from clkiln.compiler.run.outcome import Compiled, CompiledProgram
from clkiln.compiler.run.spool import Spool
from clkiln.compiler.source import late_misuse
from clkiln.compiler.source.includes import Inlined, Reader
from clkiln.compiler.source.manifest import RememberingReader
from clkiln.compiler.store import Store
from clkiln.toolchain.components import downloads_are_off, without_downloads
from clkiln.toolchain.errors import Cancelled
from clkiln.toolchain.host import core_count


class _Task(NamedTuple):
    """To read the files of some items, or to build a node for them."""

    program: CompiledProgram
    items: Sequence[Item]
    node: Node | None = None
    graph: Sequence[Node] = ()  # where the node's children are
    parent: Compiled | None = None  # what the node's parent gave
    apart: bool = False  # whether the items must share no work


class _Stop(Exception):
    """A job has failed, and the rest are not wanted."""


def _run_elsewhere(backend: Backend, job: Job, offline: bool) -> Result:
    with without_downloads(offline):
        return run_job(backend, job)


class Runner:
    def __init__(
        self,
        catalogue: Catalogue,
        settings: Settings,
        plans: Sequence[Planned],
        spool: Spool,
        store: Store | None,
    ) -> None:
        self._catalogue, self._settings = catalogue, settings
        self._spool, self._store = spool, store
        self._programs = [CompiledProgram(planned) for planned in plans]
        self._reader = settings.reader
        self._includes: Reader | RememberingReader = self._reader
        if store and settings.allowed_folders is None:
            self._includes = RememberingReader(self._reader, store, time.time_ns())
        self._threads = settings.jobs or core_count()
        # With a cluster there are more threads than cores, and most only wait.
        self._cores = Semaphore(core_count() if settings.executor else self._threads)
        self._total, self._finished = sum(len(each.items) for each in plans), itertools.count(1)

    def run(self) -> list[CompiledProgram]:
        self._settings.on_progress(0, self._total, "")
        # The longest jobs start first, so that no core is left alone with one at the end.
        longest_first = sorted(self._programs, key=self._size, reverse=True)
        # A stack: what has been read is built before more is read, so few texts are in memory.
        waiting = [
            _Task(program, items)
            for program in longest_first
            for items in reading_groups(program.planned.items)
        ][::-1]
        running: set[Future[list[_Task]]] = set()
        with ThreadPoolExecutor(self._threads) as pool:
            try:
                while waiting or running:
                    while waiting and len(running) < self._threads:
                        running.add(pool.submit(self._perform, waiting.pop()))
                    done, running = wait(running, return_when=FIRST_COMPLETED)
                    for future in done:
                        waiting += reversed(future.result())
            except BaseException as error:
                self._settings.supervisor.cancel()
                if not isinstance(error, _Stop):
                    raise
        return self._programs

    @classmethod
    def kernels_of(
        cls, catalogue: Catalogue, settings: Settings, planned: Planned, items: Sequence[Item]
    ) -> dict[str, tuple[Kernel, ...]]:
        """By target, from the front end alone."""
        runner, found = cls(catalogue, settings, [], Spool(settings.spool_folder), None), {}
        with contextlib.closing(runner._spool):
            for item in items:
                origins = (item.origin, *item.links)
                texts = {origin: runner._read(planned, origin, item) for origin in origins}
                job = job_graph([item], texts, catalogue, settings)[0].job
                with working_on(catalogue.backend(job.target), job, settings.supervisor) as work:
                    found[item.target.name] = work.kernels
        return found

    def _size(self, program: CompiledProgram) -> int:
        files = filter(self._reader.may_include, program.planned.program.files)
        return sum((self._reader.folder / file).stat().st_size for file in files)

    def _perform(self, task: _Task) -> list[_Task]:
        """Does one task, records a failure for its items, and returns the tasks that follow."""
        try:
            return self._build_node(task, task.node) if task.node else self._read_group(task)
        except Cancelled:
            raise
        except (Error, OSError) as error:
            if task.node and task.node.is_optional and not task.node.parent:
                return [_Task(task.program, task.items, apart=True)]
            failure = self._explained(_as_build_error(error), task.items[0])
        for item in task.items:
            self._record(task.program, item, failure)
        is_fatal = not (isinstance(failure, Unsupported) or all(i.may_fail for i in task.items))
        if is_fatal and not self._settings.keep_going:
            raise _Stop
        return []

    def _explained(self, error: BuildError, item: Item) -> BuildError:
        if not item.options.late or item.origin.stage != SOURCE or isinstance(error, Unsupported):
            return error
        run = partial(self._reader.run_on_files, item.origin.files, item.target.profile)
        with contextlib.suppress(BuildError):  # the first error matters more
            return late_misuse.explained(error, item.target.profile, item.options, run)
        return error

    def _record(self, program: CompiledProgram, item: Item, outcome: Compiled | BuildError) -> None:
        program.outcomes[item.target.name] = outcome
        name = f"{program.planned.program.label} for {item.target.name}"
        self._settings.on_progress(next(self._finished), self._total, name)

    def _read_group(self, task: _Task) -> list[_Task]:
        program, first = task.program, task.items[0]
        origins = filter(None, (first.origin, *first.links, first.replaces))
        with self._cores:
            texts = {origin: self._read(program.planned, origin, first) for origin in origins}
        for inlined in texts.values():
            program.files.update(inlined.files)
        same, *others = reading_groups(task.items, texts)
        graph = job_graph(same, texts, self._catalogue, self._settings, apart=task.apart)
        roots = [_Task(program, node.items, node, graph) for node in graph if not node.parent]
        return roots + [task._replace(items=items) for items in others]

    def _read(self, planned: Planned, origin: Origin, item: Item) -> Inlined:
        if origin.stage != SOURCE:
            data = read_stage(self._reader, self._catalogue, origin.files[0], origin.stage)
            return Inlined(data, origin.files)
        options = for_file(item.options, origin.files[-1]) if item.options.by_file else item.options
        if item.target.profile.read_by_driver:
            from clkiln.compiler.embedding.embedded import source_for_driver  # slow to import
            from clkiln.compiler.recorded.confinement import for_inliner

            reader = for_inliner(self._reader, planned.program.recorded, origin.files, options)
            return source_for_driver(origin.files, options, reader)
        includes, recorded = self._includes, planned.program.recorded
        unit = recorded and recorded.device and recorded.unit_of(origin.files[-1])
        if unit and len(origin.files) == 1:
            from clkiln.compiler.recorded.confinement import confined

            includes = confined(self._reader, unit, options)
        return includes.inline_includes(origin.files, item.target.profile, options)

    def _build_node(self, task: _Task, node: Node) -> list[_Task]:
        program, parent = task.program, task.parent
        if parent and node.parent:
            inputs = {stage: parent.read(stage) for stage in node.takes}
            try:
                built = self._build(program, with_inputs(node.job, inputs, self._reader.folder))
            except BuildError as error:
                raise placed_in_source(node.root.job, error) from None
            built = built.continuing(parent)
        else:
            built = self._build(program, node.job)
        if node.replaced:
            source = self._build(program, node.replaced)
            found = mismatches(built.kernels, node.job.name, source.kernels, node.replaced.name)
            built = replace(built, mismatches=found)
        for item in node.items:
            if item.target == node.job.target:
                self._record(program, item, built)
        children = (child for child in task.graph if child.parent is node)
        return [_Task(program, child.items, child, task.graph, built) for child in children]

    def _build(self, program: CompiledProgram, job: Job) -> Compiled:
        backend = self._catalogue.backend(job.target)
        if self._store and not backend.machine_bound:
            identity = str(self._reader.folder), program.planned.program.label
            result, miss = cached_result(self._store, backend, job, identity, self._run)
        else:
            result, miss = self._run(backend, job), "not cached"
        outputs = {stage: self._spool.add(data) for stage, data in result.outputs.items()}
        stage, found = backend.image_stage, result.diagnostics
        return Compiled(job.target, result.image, stage, outputs, found, miss, result.tailored)

    def _run(self, backend: Backend, job: Job) -> Result:
        supervisor, executor = self._settings.supervisor, self._settings.executor
        if executor is None or backend.machine_bound:
            with self._cores:
                return run_job(backend, job, supervisor)
        future = executor.submit(_run_elsewhere, backend, job, downloads_are_off())
        try:
            while True:
                try:
                    return future.result(timeout=0.2)
                except TimeoutError:
                    supervisor.raise_if_cancelled()
        finally:
            future.cancel()


def _as_build_error(error: Exception) -> BuildError:
    if isinstance(error, OSError):
        place = f" ({Path(error.filename).parent})" if error.filename else ""
        return BuildError(f"cannot write a temporary file{place}: {error.strerror}")
    return error if isinstance(error, BuildError) else BuildError(str(error))
