"""Opens and measures the programs, kernels and targets that an analysis is asked about."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace

from clkiln import api
from clkiln.analysis import baseline
from clkiln.analysis.report import Row, program_label, rows_of
from clkiln.analysis.subject import Subject, subject_of, subjects_of
from clkiln.backends.matching import answers_to
from clkiln.compiler.catalogue import split_names
from clkiln.compiler.outcome import Compilation
from clkiln.compiler.settings import Settings
from clkiln.inputs import is_bundle, open_images
from clkiln.toolchain.host import core_count


@dataclass(frozen=True)
class Selection:
    request: api.Request
    settings: Settings
    programs: Sequence[str]  # empty for all, as `kernels` is
    kernels: Sequence[str]
    key: str | None
    work_group_size: int | None
    local_memory: int
    progress_bar: Callable[[], AbstractContextManager[Callable[[int, int, str], None]]]

    def wants(self, kernel: str) -> bool:
        return not self.kernels or kernel in self.kernels

    def open(
        self, stack: ExitStack, request: api.Request
    ) -> tuple[list[Subject], Compilation | None]:
        with self.progress_bar() as show:
            settings = replace(self.settings, on_progress=show)
            built, settings, images = open_images(stack, request, settings)
        compiled = subjects_of(built, settings) if built else []
        return [*compiled, *(subject_of(image, settings, self.key) for image in images)], built

    def rows(self, subjects: Sequence[Subject]) -> list[Row]:
        """Each kernel's rows stand together."""

        def measure(subject: Subject) -> list[Row]:
            fresh = replace(subject)  # so that no disassembly outlives its rows
            return rows_of(fresh, self.work_group_size, True, self.local_memory, self.wants)

        pool = ThreadPoolExecutor(self.settings.jobs or core_count())
        try:
            rows = [row for found in pool.map(measure, subjects) for row in found]
        except BaseException:
            self.settings.supervisor.cancel()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
        by_kernel: dict[tuple[str, ...], list[Row]] = {}
        for row in rows:
            by_kernel.setdefault((program_label(row), row["kernel"]), []).append(row)
        return [row for group in by_kernel.values() for row in group]

    def baseline_rows(self, stack: ExitStack, path: str) -> list[Row]:
        """Narrowed as the new rows are, so that what was not asked about is not called removed."""
        if path.lower().endswith(".json"):
            rows = baseline.read_report(path)
        else:
            targets = () if is_bundle(path) else self.request.targets  # a bundle may lack one
            subjects, _ = self.open(stack, replace(self.request, files=(path,), targets=targets))
            rows = self.rows([one for one in subjects if self._wants_target(one.target)])
        return [
            row
            for row in rows
            if self.wants(row["kernel"])
            and self._wants_target(row["target"])
            and (not self.programs or row["program"] in self.programs)
        ]

    def _wants_target(self, target: str) -> bool:
        names = split_names(self.request.targets)
        return not names or any(answers_to(target, name) for name in names)
