"""Runs one kernel from one or two builds on one device."""

import statistics
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import pyopencl as cl

from clkiln.backends.matching import matching_targets
from clkiln.bundle.reader import Program
from clkiln.launch.arguments import Array
from clkiln.launch.devices import Installed, candidates
from clkiln.launch.enqueue import launch
from clkiln.launch.errors import NoFittingDevice
from clkiln.launch.invocation import Invocation, bind
from clkiln.launch.subject import Subject
from clkiln.runtime.choice import verdicts
from clkiln.runtime.loader import LoadSettings, load_program


@dataclass(frozen=True)
class Run:
    path: str
    device: str
    target: str
    outputs: dict[str, Array]
    seconds: float | None  # the median of the timed launches


def run(
    subjects: Sequence[Subject], invocation: Invocation, device: str | None, repeats: int = 0
) -> list[Run]:
    devices = candidates(device)
    with ExitStack() as stack:
        # Code that is already tied to a target decides on the device; source then follows.
        tied = {
            subject: subject.open(stack, invocation.kernel)
            for subject in subjects
            if subject.targets or not subject.is_source
        }
        chosen = _first_that_takes(devices, tied)
        programs = [
            tied.get(subject) or subject.open(stack, invocation.kernel, _best_target(chosen))
            for subject in subjects
        ]
        bound = bind(invocation, programs[0].kernels)
        for other in programs[1:]:
            bind(invocation, other.kernels)
        context = cl.Context([chosen.device])
        queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        loaded = [
            load_program(context, program, _load_settings(subject, program))
            for subject, program in zip(subjects, programs, strict=True)
        ]
        first = [launch(queue, one.program, bound) for one in loaded]
        # The builds take turns, so that a change of clock speed meets both.
        rounds = [
            [launch(queue, one.program, bound, read=False).seconds for one in loaded]
            for _ in range(repeats)
        ]
        return [
            Run(
                subject.path,
                chosen.title,
                loaded[index].choices[0].taken.image.target,
                first[index].outputs,
                statistics.median(times[index] for times in rounds) if rounds else None,
            )
            for index, subject in enumerate(subjects)
        ]


def _best_target(device: Installed) -> tuple[str, ...]:
    from clkiln.backends.registry import CATALOGUE

    *named, through_driver = device.targets
    # SPIR is the older and less exact way to a driver that compiles in any case.
    return (next((n for n in named if n != "spir" and CATALOGUE.knows(n)), through_driver),)


def _wanted(subject: Subject, program: Program) -> set[str]:
    """The targets of the images that may be loaded."""
    present = [stored.image.target for stored in program.images]
    if not (subject.targets and subject.is_bundle):
        return set(present)
    return set(matching_targets(present, subject.targets, program))


def _load_settings(subject: Subject, program: Program) -> LoadSettings:
    options = subject.options if subject.is_bundle else ()
    wanted = _wanted(subject, program)
    return LoadSettings(options, subject.key, cache=False, targets=wanted.__contains__)


def _first_that_takes(devices: Sequence[Installed], tied: dict[Subject, Program]) -> Installed:
    refusals = []
    for one in devices:
        for subject, program in tied.items():
            wanted = _wanted(subject, program)
            judged = [v for v in verdicts(one.device, program) if v.stored.image.target in wanted]
            if not any(verdict.fits for verdict in judged):
                refusals.append(f"no image of {subject.path} fits {one.title}")
                refusals += [f"  {v.stored.image.target}: {v.reason}" for v in judged]
                break
        else:
            return one
    raise NoFittingDevice("\n".join(refusals))
