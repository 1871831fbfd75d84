"""Checks that every back end makes on its image, since the tools often exit 0 on broken output."""

from collections.abc import Collection, Mapping

from clkiln.compiler.errors import BuildError
from clkiln.compiler.work import Work


def every_kernel_present(work: Work, found: Collection[str]) -> None:
    if missing := [kernel.name for kernel in work.kernels if kernel.name not in found]:
        message = f"the generated code lacks the kernel {', '.join(missing)}"
        raise BuildError(work.error(message))


def local_memory_fits(work: Work, usage: Mapping[str, int]) -> None:
    limit = work.target.local_memory
    for kernel, size in usage.items():
        if size > limit > 0:
            message = (
                f"the kernel {kernel} needs {size} bytes of local memory; the limit is {limit}"
            )
            raise BuildError(work.error(message))
