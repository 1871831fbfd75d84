"""New bundles from old ones. Images are copied as stored: no key is needed, and signatures hold."""

import os
from collections.abc import Callable, Sequence
from io import BytesIO

from .errors import BundleError
from .reader import Bundle, Program, StoredImage
from .writer import BundleWriter


def merge(
    bundles: Sequence[Bundle], output: str | os.PathLike[str], *, signing_key: bytes | None = None
) -> None:
    """Unite bundles. With a signing key, that key signs every image."""
    groups: dict[tuple[str, str], list[Program]] = {}
    for bundle in bundles:
        for program in bundle.programs:
            groups.setdefault((program.name, program.variant), []).append(program)
    with BundleWriter(output, signing_key=signing_key) as writer:
        for (name, variant), parts in groups.items():
            signatures = dict.fromkeys(each for part in parts for each in part.signatures)
            number = writer.copy_program(name, variant, _kernel_table(parts), signatures)
            for stored in _distinct_images(parts):
                writer.copy_image(number, stored)


def lack_common_signer(bundles: Sequence[Bundle]) -> bool:
    """Whether some programs are signed, but no one key has signed them all."""
    programs = [program for bundle in bundles for program in bundle.programs]
    signers = [{signature.public_key for signature in each.signatures} for each in programs]
    return any(signers) and not set.intersection(*signers)


def cut(bundle: Bundle, keep: Callable[[StoredImage], bool]) -> bytes:
    """A bundle of only some images, without the programs that are left with none."""
    output = BytesIO()
    with BundleWriter(output) as writer:
        for program in bundle.programs:
            if kept := list(filter(keep, program.images)):
                number = writer.copy_program(
                    program.name, program.variant, program.kernel_table, program.signatures
                )
                for stored in kept:
                    writer.copy_image(number, stored)
    return output.getvalue()


def _kernel_table(parts: list[Program]) -> bytes:
    """Encryption hides the arguments' names, so tables may then differ in those, unless signed."""
    encrypted = [part for part in parts if any(stored.encrypted for stored in part.images)]
    first = next((part for part in parts if part.signatures), (encrypted or parts)[0])
    for part in parts:
        if part.kernel_table != first.kernel_table:
            ours, theirs = ([k.without_names() for k in each.kernels] for each in (first, part))
            if part.recorded_build != first.recorded_build:
                raise _conflict(first, part, f"different recorded builds in {part}")
            if not encrypted or part.signatures or ours != theirs:
                raise _conflict(first, part, f"different kernels in {part}")
    return first.kernel_table


def _distinct_images(parts: list[Program]) -> list[StoredImage]:
    found: dict[object, StoredImage] = {}
    for stored in (stored for part in parts for stored in part.images):
        image = stored.image
        # `device:0` stands for other hardware on each machine that builds it.
        hardware = image.conditions if image.target.startswith("device:") else None
        first = found.setdefault((image.target, image.kind, hardware), stored)
        if first.description != stored.description or not _same_content(first, stored):
            what = f"different {image.target} images of {stored.program}"
            raise _conflict(first.program, stored.program, what)
        if stored.program.signatures and not first.program.signatures:
            found[image.target, image.kind, hardware] = stored
    return list(found.values())


def _same_content(a: StoredImage, b: StoredImage) -> bool:
    if a.digest == b.digest or a.encrypted or b.encrypted:
        return a.digest == b.digest
    return a.program.bundle.read(a) == b.program.bundle.read(b)


def _conflict(a: Program, b: Program, what: str) -> BundleError:
    return BundleError(f"cannot merge: {a.bundle.name} and {b.bundle.name} have {what}")
