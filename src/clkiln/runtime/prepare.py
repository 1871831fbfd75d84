"""Fill the disk cache ahead of an application's first start."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyopencl

from ..bundle.reader import Bundle, Program
from .driver import installed_devices
from .errors import LoadError
from .loader import LoadSettings, load_program


def select(bundle: Bundle, name: str | None, variant: str | None) -> list[Program]:
    """All programs with that name and variant; None stands for any."""
    found = [p for p in bundle.programs if name in (None, p.name) and variant in (None, p.variant)]
    return found or [bundle.program(name, variant)]  # which raises an error that lists the choices


def prepare(programs: Sequence[Program], settings: LoadSettings) -> Iterator[str]:
    """Load each program on each installed device, and yield a line about each load."""
    names = {p: {v.name for one in p.images for v in one.image.late_values} for p in programs}
    unknown = settings.values.keys() - set().union(*names.values())  # which a load will refuse
    own = {
        program: replace(
            settings,
            always_cache=True,
            values={n: v for n, v in settings.values.items() if n in names[program] | unknown},
        )
        for program in programs
    }
    failures: dict[Program, list[str]] = {program: [] for program in programs}
    for device in installed_devices():
        try:
            context = pyopencl.Context([pyopencl.Device.from_int_ptr(device.handle)])
        except pyopencl.Error:  # a device that does not work needs no cache
            continue
        for program in programs:
            try:
                (choice,) = load_program(context, program, own[program]).choices
            except LoadError as error:
                failures.get(program, []).append(str(error))
                yield f"{device.name}: {program}: no image loads"
                continue
            failures.pop(program, None)
            if choice.compiled and not choice.cached:
                raise LoadError(
                    f"{choice.taken} was compiled for '{choice.device}', but is not cached: the "
                    "folder is not writable, CLKILN_CACHE_SIZE is too small, the options read "
                    "files, or the driver gives no binary"
                )
            if choice.compiled:
                state = "compiled and cached"
            else:
                state = "already cached" if choice.cached else "needs no compiling"
            yield f"{choice.device}: {program}: {choice.taken.image.target}, {state}"
    if failures:
        reasons = [reason for each in failures.values() for reason in each]
        raise LoadError("\n".join(reasons) or "no OpenCL device is installed")
