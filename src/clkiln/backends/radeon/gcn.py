"""GCN 1 and 2: the AMD back end's assembly, checked as a code object and kept as text."""

from collections.abc import Sequence
from dataclasses import replace

from clkiln.backends.amd import targets
from clkiln.backends.amd.backend import AmdBackend
from clkiln.backends.amd.steps import RELOCATABLE
from clkiln.backends.radeon import listing
from clkiln.bundle.model import Image
from clkiln.compiler.target import Target
from clkiln.compiler.work import Work


class GcnListingBackend(AmdBackend):
    name = "radeon"
    image_stage = AmdBackend.assembly_stage
    device_names = ""  # no driver loads a listing
    # Without the shortcut, the code object that is checked is the listing's own.
    steps = tuple(
        step
        for step in AmdBackend.steps
        if (step.source, step.result) != (RELOCATABLE, AmdBackend.image_stage)
    )

    def targets(self) -> Sequence[Target]:
        return [
            replace(old, backend=self.name, description=f"{old.description} (listing only)")
            for old in targets.UNLOADABLE
        ]

    def finish(self, work: Work, image: bytes) -> Image:
        super().finish(work, work.stage(AmdBackend.image_stage))
        return listing.image_of(work.target)
