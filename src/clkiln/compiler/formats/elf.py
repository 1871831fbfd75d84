"""Opens ELF files: AMD's code objects, cubins, zebins, and what CPU runtimes compile."""

import io
from typing import Any

MAGIC = b"\x7fELF"
WRITABLE, LOADED, EXECUTABLE = 1, 2, 4  # a section's flags


def open_elf(data: bytes) -> Any:
    """The `ELFFile` of pyelftools, which is slow to import and raises on a malformed file."""
    from elftools.elf.elffile import ELFFile

    return ELFFile(io.BytesIO(data))
