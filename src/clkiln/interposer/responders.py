"""What `clkiln record` and `clkiln exec --compile` do with each build that they are told of."""

import contextlib
import functools
import itertools
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from clkiln import api
from clkiln.backends.registry import CATALOGUE
from clkiln.bundle import records
from clkiln.bundle.errors import Error
from clkiln.bundle.model import Query
from clkiln.bundle.protection import digest
from clkiln.compiler.errors import BuildError
from clkiln.compiler.recorded import upgrade
from clkiln.compiler.request.recorded import PORTABLE, device_of, vendor_of
from clkiln.interposer import identity
from clkiln.interposer.capture import CannotRecord, Capture, Seen, capture, with_device_options
from clkiln.interposer.compiling import (
    LacksKernel,
    kernels_of,
    project_of,
    why_nothing_builds,
)
from clkiln.interposer.probes import NeedsProbe, Probes
from clkiln.interposer.recording import NO_TARGET, Build, Recording, title_of
from clkiln.interposer.requests import (
    U32,
    Asked,
    AskedDevice,
    BuildRequest,
    Decision,
    Response,
    texts,
)
from clkiln.toolchain import host

T = TypeVar("T")
Warn = Callable[[str], None]

_LANGUAGE = "__OPENCL_C_VERSION__"
_ENOUGH_ALIKE = 32
_NO_KERNEL = "the program has no kernel"


@dataclass(frozen=True)
class _Read:
    """A source that the library has handed over, and holds a token for."""

    by_device: dict[bytes, Capture]  # by fingerprint
    words: tuple[str, ...]


class Responder:
    """Takes each source as the library sees it compiled. A subclass has a method for each verb."""

    def __init__(self, warn: Warn, upgrades: bool = False) -> None:
        self._warn, self._probes, self.upgrades = warn, Probes(), upgrades
        self.has_upgraded = False
        self._read: dict[bytes, _Read] = {}
        self._tokens = itertools.count()
        self._targets: dict[bytes, str] = {}
        self._at_once = threading.BoundedSemaphore(host.core_count())

    def __call__(self, request: BuildRequest) -> Response:
        try:
            with self._at_once:
                return getattr(self, f"on_{request.verb}")(request) or Response()
        except NeedsProbe as needed:
            return Response(Decision.PROBE, payload=needed.payload)
        except (Error, OSError, ValueError) as error:  # the last, for a NUL in a path
            self._gave_up(cause := first_error(error))
            return Response(log=f"clkiln: {cause or _NO_KERNEL}\n")

    def _gave_up(self, cause: str) -> None:
        raise NotImplementedError

    def on_macros(self, request: BuildRequest) -> None:
        self._probes.learn(request)

    def on_upgrade(self, request: BuildRequest) -> Response | None:
        target = device_of(self._target_of(request.devices[0]), CATALOGUE)
        if not (target and upgrade.applies_to(target.profile)):
            return None
        self.has_upgraded = True
        return Response(Decision.ANSWERED)

    def on_forget(self, request: BuildRequest) -> None:
        del self._read[request.body.string()]

    def on_read(self, request: BuildRequest) -> Response:
        asked = Asked.read(request.body)
        devices = {device.fingerprint: device for device in request.devices}
        by_device = {key: self._capture(asked, device) for key, device in devices.items()}
        first = next(iter(by_device.values()))
        for_driver = self._for_driver(asked, first, request.devices[0])
        token = b"%d" % next(self._tokens)
        self._read[token] = _Read(by_device, asked.words)
        targets = (device_of(self._target_of(device), CATALOGUE) for device in request.devices)
        added = (upgrade.added_macros(one.profile) for one in targets if one and self.upgrades)
        tests_added = any(names & first.tested.keys() for names in added)
        payload = records.strings(token, *map(os.fsencode, for_driver))
        payload += U32.pack(first.seeks_files) + U32.pack(tests_added)
        return Response(Decision.ANSWERED, payload=payload)

    def _capture(self, asked: Asked, device: AskedDevice) -> Capture:
        macros_of = functools.partial(self._probes.values, device, asked.words)
        target = device_of(self._target_of(device), CATALOGUE)
        return capture(asked, Seen(target, macros_of, self.upgrades))

    def _for_driver(self, asked: Asked, unit: Capture, device: AskedDevice) -> tuple[str, str]:
        """Under --as, what stands before the source on the device at hand, and its options."""
        return "", ""

    def _target_of(self, device: AskedDevice) -> str:
        if device.fingerprint not in self._targets:
            self._targets[device.fingerprint] = identity.target_for(device.answers) or ""
        return self._targets[device.fingerprint]

    def _builds(self, request: BuildRequest) -> tuple[list[tuple[Build, AskedDevice]], list[_Read]]:
        """One for each kind of device."""
        units = [self._read[token] for token in request.body.string_list()]
        link_words, builds = texts(request.body), {}
        for device in request.devices:
            own = tuple(
                one.by_device.get(device.fingerprint) or next(iter(one.by_device.values()))
                for one in units
            )
            name = device.answers.text(Query.DEVICE_NAME) or ""
            target = self._target_of(device)
            build = Build(own, link_words, target, name, device.fingerprint, self.upgrades)
            build.refuse_what_no_project_holds()
            builds[build.id] = build, device
        return list(builds.values()), units

    def _as_the_device_reads(
        self, build: Build, device: AskedDevice, attempt: Callable[[Build], T]
    ) -> tuple[Build, T]:
        """A portable target has the least language, and a driver may offer more unasked."""
        try:
            return build, attempt(build)
        except BuildError as error:
            target = device_of(build.target, CATALOGUE)
            if not target or vendor_of(target, CATALOGUE) != PORTABLE:
                raise
            version = self._probes.values(device, (), [_LANGUAGE]).get(_LANGUAGE)
            reported = (device.answers.text(Query.DEVICE_EXTENSIONS) or "").split()
            added = [f"+{name}" for name in target.profile.on_request if name in reported]
            more = [f"-cl-ext={','.join(added)}"] if added else []
            more += ["-cl-std=CL3.0"] if version == "300" else []
            build = replace(build, units=tuple(with_device_options(u, more) for u in build.units))
            with contextlib.suppress(BuildError):
                if more:
                    return build, attempt(build)
            raise error from None

    def _compiled(self, builds: list[tuple[Build, AskedDevice]], units: list[_Read]) -> Response:
        """A bundle for all the devices. Raises `BuildError`."""
        if not all(build.target for build, _ in builds):
            raise CannotRecord("clkiln has no target for one of its devices")
        strict = [word for word in units[0].words if word.startswith("-Werror")]
        strict = [word for word in strict if all(word in unit.words for unit in units)]

        def compiled(*every: Build) -> tuple[bytes, str]:
            with project_of(every, sorted({build.target for build in every}), *strict) as project:
                warnings = api.run_build(project).compilation.diagnostics
                return project.output.read_bytes(), "\n".join(map(str, warnings))

        each = [self._as_the_device_reads(*pair, compiled) for pair in builds]
        bundle, warnings = compiled(*(b for b, _ in each)) if len(each) > 1 else each[0][1]
        return Response(Decision.ANSWERED, warnings, bundle)


def _without_numbers(build: Build) -> bytes:
    parts: list[bytes | str] = [build.target]
    for unit in build.units:
        own = (unit.source, os.fsencode(" ".join(unit.words)), *unit.mirror.files.values())
        parts += (text.translate(None, b"0123456789") for text in own)
    return digest(records.strings(*parts))


def first_error(error: Exception) -> str:
    if isinstance(error, BuildError):
        found = next(one for one in error.diagnostics if one.severity == "error")
        return f"clkiln cannot compile it: {replace(found, detail='', targets=())}"
    return str(error)


class Compiler(Responder):
    """Compiles for the application's devices, in their driver's place."""

    def __init__(self, warn: Warn, upgrades: bool = False) -> None:
        super().__init__(warn, upgrades)
        self.decisions: list[Decision] = []

    def _gave_up(self, cause: str) -> None:
        self.decisions.append(Decision.FOR_THE_DRIVER)
        if cause:
            self._warn(f"the driver compiles one program, since {cause}")

    def on_compile(self, request: BuildRequest) -> Response:
        try:
            response = self._compiled(*self._builds(request))
        except BuildError as error:
            response = Response(Decision.REFUSED, str(error))
            self._warn(f"one program is refused, since {first_error(error)}")
        self.decisions.append(response.decision)
        return response


class Recorder(Responder):
    """Records what the driver has built, if clkiln can build it too."""

    def __init__(self, recording: Recording, warn: Warn, upgrades: bool = False) -> None:
        super().__init__(warn, upgrades)
        self._recording = recording
        self.new: set[str] = set()
        self.known: set[str] = set()
        self.targets: set[str] = set()  # those that it has seen a build for
        self.failures = 0
        self.labels_programs = False  # so that the library can watch their launches
        self._titles: dict[
            bytes, list[str]
        ] = {}  # by shape, of the programs that built as they were
        self._doubtful: set[bytes] = set()

    def _gave_up(self, cause: str) -> None:
        self.failures += 1
        self._warn(f"one program is not recorded, since {cause}")

    def on_compile(self, request: BuildRequest) -> Response:
        """For what is beyond the driver. If only that can build it, `on_record` gives the cause."""
        builds, units = self._builds(request)
        try:
            response = self._compiled(builds, units)
        except (BuildError, LacksKernel) as error:
            return Response(log=f"clkiln: {str(error) or _NO_KERNEL}\n")
        for build, device in builds:
            self._record(build, device)
        return response

    def on_record(self, request: BuildRequest) -> Response | None:
        label = b""
        for build, device in self._builds(request)[0]:
            with contextlib.suppress(LacksKernel):
                name = self._record(build, device)
                if self.labels_programs and not (label or why_nothing_builds(build.target)):
                    kernels = self._as_the_device_reads(build, device, kernels_of)[1]
                    label = records.strings(name, build.target, records.pack_kernels(kernels))
        return Response(payload=label)

    def _record(self, build: Build, device: AskedDevice) -> str:
        self.targets.add(build.target or NO_TARGET)
        if name := self._recording.restore(build):
            self.known.add(name)
            return name
        name = self._recording.add(*self._checked(build, device))
        self.new.add(name)
        return name

    def _checked(self, build: Build, device: AskedDevice) -> tuple[Build, str]:
        """Also its title. A tuner makes thousands that differ in numbers: some speak for all."""
        titles = self._titles.setdefault(shape := _without_numbers(build), [])
        if len(titles) >= _ENOUGH_ALIKE and shape not in self._doubtful:
            return build, titles[0] if len(set(titles)) == 1 else titles[0].rstrip("0123456789")
        checked = None
        try:
            checked, kernels = self._as_the_device_reads(build, device, kernels_of)
        except LacksKernel:
            self._warn("a program has no kernel, so a bundle cannot hold it")
            raise
        except BuildError:
            if not (cause := why_nothing_builds(build.target)):
                raise
            self._warn(f"programs are recorded unchecked, since {cause}")
            return build, title_of([])
        finally:
            if checked is not build:
                self._doubtful.add(shape)
        titles.append(title := title_of([kernel.name for kernel in kernels]))
        return checked, title
