"""The installed OpenCL devices: what each supports, and which one a launch gets."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pyopencl as cl

from clkiln.backends.registry import CATALOGUE
from clkiln.bundle.model import Query, Scope
from clkiln.bundle.reader import Bundle, Program
from clkiln.launch.errors import LaunchError, NoDevice
from clkiln.runtime import driver
from clkiln.runtime.choice import verdicts
from clkiln.runtime.prepare import select

_FIRST_DEVICE_QUERY = 0x1000
_TYPES = {"gpu": cl.device_type.GPU, "cpu": cl.device_type.CPU}


@dataclass(frozen=True)
class Installed:
    number: int  # the N of `device:N`
    device: cl.Device

    @property
    def type(self) -> str:
        return next((name for name, bit in _TYPES.items() if self.device.type & bit), "other")

    @property
    def title(self) -> str:
        platform = self.device.platform
        return f"{self.device.name.strip()} ({platform.name} {self.device.driver_version})"

    @property
    def targets(self) -> list[str]:
        """What to build for this device, best first, going by what the driver reports."""
        asked = driver.Device(self.device.int_ptr)
        found = (backend.target_for_device(asked) for backend in CATALOGUE.backends.values())
        return [*dict.fromkeys(filter(None, found)), f"device:{self.number}"]


def installed_devices() -> list[Installed]:
    devices = [cl.Device.from_int_ptr(one.handle) for one in driver.installed_devices()]
    if not devices:
        raise NoDevice("no OpenCL device is installed")
    return [Installed(number, device) for number, device in enumerate(devices)]


def candidates(wanted: str | None) -> list[Installed]:
    """The devices with that number, type or text in their title. GPUs come first."""
    devices = installed_devices()
    word = (wanted or "").lower()
    if word.removeprefix("device:").isdecimal():
        found = [one for one in devices if one.number == int(word.removeprefix("device:"))]
    else:
        found = [one for one in devices if word == one.type or word in one.title.lower()]
    if not found:
        listed = "".join(f"\n  {one.number}: {one.title}" for one in devices)
        raise LaunchError(f"no device matches {wanted!r}. The devices are:{listed}")
    return sorted(found, key=lambda one: one.type != "gpu")


def raw_answers(wanted: str | None, queries: Iterable[int]) -> dict[int, bytes]:
    """Of the first such device, and of its platform."""
    device = driver.Device(candidates(wanted)[0].device.int_ptr)
    scopes = {
        query: Scope.PLATFORM if query < _FIRST_DEVICE_QUERY else Scope.DEVICE for query in queries
    }
    answers = {query: device.ask(query, scope) for query, scope in scopes.items()}
    return {query: answer for query, answer in answers.items() if answer is not None}


def describe_devices(bundle: str | None, program: str | None) -> list[dict[str, Any]]:
    """What `devices --json` prints. With a bundle, it tells which image each device gets."""
    if bundle is None:
        return [_describe(one) for one in installed_devices()]
    with Bundle.open(bundle) as opened:
        programs = select(opened, program, None)
        return [
            {**_describe(one), "programs": [_describe_choice(one, each) for each in programs]}
            for one in installed_devices()
        ]


def _describe(one: Installed) -> dict[str, Any]:
    device, asked = one.device, driver.Device(one.device.int_ptr)
    return {
        "number": one.number,
        "name": device.name.strip(),
        "type": one.type,
        "platform": device.platform.name,
        "version": device.version.strip(),
        "driver": device.driver_version,
        "language": (asked.text(Query.DEVICE_OPENCL_C_VERSION) or "").strip(),  # since 1.1
        "address_bits": device.address_bits,
        "local_memory": asked.number(Query.DEVICE_LOCAL_MEM_SIZE) or 0,
        "images": bool(device.image_support),
        "il": (asked.text(Query.DEVICE_IL_VERSION) or "").split(),
        "extensions": device.extensions.split(),
        "targets": one.targets,
    }


def _describe_choice(one: Installed, program: Program) -> dict[str, Any]:
    judged = verdicts(one.device, program)
    return {
        "name": program.name,
        "variant": program.variant,
        "chosen": next((v.stored.image.target for v in judged if v.fits), None),
        "images": [
            {"target": v.stored.image.target, "fits": v.fits, "reason": v.reason} for v in judged
        ],
    }
