"""Finds a bundle's images by the target names that users type."""

from clkiln.bundle.errors import BundleError
from clkiln.bundle.reader import Program, StoredImage


def answers_to(target: str, name: str) -> bool:
    """`cpu` stands for any of `cpu-...`, and `device` for any of `device:...`."""
    return target == name or target.startswith((f"{name}-", f"{name}:"))


def only_image(program: Program, name: str) -> StoredImage:
    exact = [stored for stored in program.images if stored.image.target == name]
    found = exact or [stored for stored in program.images if answers_to(stored.image.target, name)]
    if len(found) != 1:
        problem = "several images" if found else "no image"
        targets = ", ".join(stored.image.target for stored in found or program.images)
        raise BundleError(f"{program} has {problem} for {name!r}; choose from {targets}")
    return found[0]
