"""Drops from a kernel's note the hidden arguments that some of AMD's runtimes misread."""

from collections.abc import Iterable

from clkiln.backends.amd import note

# ROCm up to 6.0 takes this one for an argument of the user's. No builtin reads it.
_LOCAL_SIZE = "hidden_dynamic_lds_size"
# On Windows the first marks a kernel that enqueues others, whose launch fails with no queue.
_FOR_ENQUEUE = "hidden_completion_action", "hidden_default_queue"


def mended(relocatable: bytes, *, uses_queue: bool) -> bytes:
    keeps_queue = uses_queue or b".device_enqueue_symbol" in relocatable
    unwanted = [_LOCAL_SIZE] if keeps_queue else [_LOCAL_SIZE, *_FOR_ENQUEUE]
    if not any(kind.encode() in relocatable for kind in unwanted):
        return relocatable
    metadata = note.metadata(relocatable)
    for kernel in metadata.get("amdhsa.kernels", ()):
        if ".args" in kernel:
            kernel[".args"] = [row for row in kernel[".args"] if row[".value_kind"] not in unwanted]
    return note.with_metadata(relocatable, metadata) if metadata else relocatable


def any_uses_queue(called: Iterable[str]) -> bool:
    return any("get_default_queue" in name or "enqueue_marker" in name for name in called)
