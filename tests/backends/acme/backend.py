"""A GPU whose code is text: a kernel's name, then a load for each of its arguments."""

from clkiln.backends import queries
from clkiln.bundle.model import Image, Kernel, Method, Query, Rank
from clkiln.compiler import frontend
from clkiln.compiler.backend import Backend
from clkiln.compiler.job import KERNELS
from clkiln.compiler.kernels import encode_kernels
from clkiln.compiler.listing.lines import Dialect, Line
from clkiln.compiler.resources import REGISTERS, ComputeUnit, Measured, Resources
from clkiln.compiler.target import Profile, Target
from clkiln.compiler.work import Step

_PROFILE = Profile(19, "spir64-unknown-unknown", macros=("__ACME__=1",))
_REGISTER_FILE = 96


def _generate(work, bitcode):
    lines = []
    for kernel in work.kernels:
        lines += [f"{kernel.name}:", *(f"  load {one.name}" for one in kernel.arguments)]
    return "\n".join(lines).encode()


def _read(text):
    lines = []
    for raw in text.split("\n"):
        if raw.endswith(":"):
            lines.append(Line(raw, function=raw[:-1]))
        else:
            lines.append(Line(raw, lines[-1].function, opcode="load", category="memory"))
    return lines


def _measured(registers):
    def group_limits(waves, local_memory):
        return {REGISTERS: _REGISTER_FILE // registers // waves}

    return Measured(Resources(registers), ComputeUnit(32, 64, 1024, group_limits))


class AcmeBackend(Backend):
    name = "acme"
    vendor = "Acme"
    brands = ("acme",)
    image_stage = assembly_stage = "acme"
    input_stages = binary_stages = ("packed",)
    steps = (
        *frontend.STEPS,
        Step(frontend.BITCODE, "acme", _generate),
        Step("packed", "acme", lambda work, packed: packed.decode("utf-16-be").encode()),
        Step("packed", KERNELS, lambda work, packed: encode_kernels([Kernel("idle")])),
    )

    def written_for(self, stage, data):
        return "a1"

    def targets(self):
        return [Target("a1", self.name, _PROFILE, "Acme A1", 0, ("acme",), ("Rocket 100",))]

    def finish(self, work, image):
        conditions = (queries.text_is(Query.DEVICE_NAME, "Acme Rocket 100"),)
        return Image(work.target.name, "acme", Rank.EXACT, Method.BINARY, conditions)

    def measure(self, work, image):
        loads = [line.function for line in _read(image.decode()) if line.opcode]
        return {kernel: _measured(loads.count(kernel)) for kernel in loads}

    def dialects(self):
        return {"acme": Dialect("Acme ISA", _read, has_places=False)}
