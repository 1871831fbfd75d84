"""What is run: a program of a bundle, or of a file that is built on the spot."""

import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from clkiln.bundle.layout import MAGIC
from clkiln.bundle.reader import Bundle, Program
from clkiln.launch.errors import LaunchError
from clkiln.launch.invocation import find_kernel

if TYPE_CHECKING:
    from clkiln.compiler.pipeline import Settings


@dataclass(frozen=True)
class Subject:
    path: str
    settings: Callable[[], "Settings"]  # asked for only when there is something to compile
    targets: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    program: str | None = None
    variant: str | None = None
    key: str | None = None

    @property
    def is_bundle(self) -> bool:
        path = Path(self.path)
        if path.suffix == ".clbin" or not path.is_file():
            return path.suffix == ".clbin"
        try:
            with path.open("rb") as file:
                return file.read(len(MAGIC)) == MAGIC
        except OSError as error:
            raise LaunchError(f"cannot read {path}: {error.strerror}") from None

    @property
    def is_source(self) -> bool:
        """Whether it could be built for any device, as assembly could not."""
        if self.is_bundle:
            return False
        from clkiln.backends.registry import CATALOGUE
        from clkiln.compiler.backend import SOURCE
        from clkiln.compiler.program import stage_of

        return stage_of(self.path, CATALOGUE) == SOURCE

    def open(self, stack: ExitStack, kernel: str, targets: tuple[str, ...] = ()) -> Program:
        """The program that holds the kernel. A file is built for its own targets, or else these."""
        path = self.path if self.is_bundle else self._build(stack, self.targets or targets)
        program = self._holder(stack.enter_context(Bundle.open(path)), kernel)
        if self.key and any(stored.encrypted for stored in program.images):
            program.reveal_names(self.key)
        return program

    def _holder(self, bundle: Bundle, kernel: str) -> Program:
        if self.program or len({program.name for program in bundle.programs}) == 1:
            return bundle.program(self.program, self.variant)
        find_kernel(kernel, [one for program in bundle.programs for one in program.kernels])
        holders = {p.name for p in bundle.programs if kernel in (k.name for k in p.kernels)}
        if len(holders) > 1:
            raise LaunchError(f"{kernel} is in {', '.join(sorted(holders))}; choose one with -p")
        return bundle.program(holders.pop(), self.variant)

    def _build(self, stack: ExitStack, targets: tuple[str, ...]) -> Path:
        from clkiln import api

        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="clkiln-"))
        request = api.Request(
            (self.path,), f"{folder}/run.clbin", targets, self.options, self.links
        )
        report = api.run_build(api.resolve(request, self.settings()))
        for diagnostic in report.compilation.diagnostics:
            print(diagnostic, file=sys.stderr)
        return report.output
