"""Reads and replaces the note that describes a code object's kernels.

Every job does so, and pyelftools and llvm-objcopy would add a twentieth to a vendor's build.
"""

import struct
from typing import Any, NamedTuple

_SECTION_TABLE = struct.Struct("<40xQ12xH")  # in the file's header: its offset and length
_SECTION = struct.Struct("<4xI16xQQ24x")  # the type, offset and size
_SECTION_PLACE_AT = 24
_SECTION_OF_NOTES = 7
_NOTE = struct.Struct("<III")  # the sizes of its owner's name and its contents, and its type
_OWNER, _METADATA = b"AMDGPU\0", 32


class _NoteOffsets(NamedTuple):
    section_header: int
    section: range
    note: int
    contents: range


def _padded(size: int) -> int:
    return size + -size % 4


def _find(elf: bytes) -> _NoteOffsets | None:
    table, count = _SECTION_TABLE.unpack_from(elf)
    for header in range(table, table + count * _SECTION.size, _SECTION.size):
        kind, at, size = _SECTION.unpack_from(elf, header)
        section = range(at, at + size)
        while kind == _SECTION_OF_NOTES and at in section:
            owner_size, size, note_type = _NOTE.unpack_from(elf, at)
            start = at + _NOTE.size + _padded(owner_size)
            if note_type == _METADATA and elf.startswith(_OWNER, at + _NOTE.size):
                return _NoteOffsets(header, section, at, range(start, start + size))
            at = start + _padded(size)
    return None


def metadata(elf: bytes) -> dict[str, Any]:
    import msgpack

    place = _find(elf)
    return dict(msgpack.unpackb(elf[place.contents.start : place.contents.stop])) if place else {}


def with_metadata(relocatable: bytes, replacement: dict[str, Any]) -> bytes:
    """The new section goes at the end of the file. The linker takes it from there."""
    import msgpack

    place, packed = _find(relocatable), msgpack.packb(replacement)
    assert place, "the replacement comes from a note"
    section = (
        relocatable[place.section.start : place.note]
        + _NOTE.pack(len(_OWNER), len(packed), _METADATA)
        + b"".join(part.ljust(_padded(len(part)), b"\0") for part in (_OWNER, packed))
        + relocatable[place.contents.start + _padded(len(place.contents)) : place.section.stop]
    )
    changed = bytearray(relocatable.ljust(_padded(len(relocatable)), b"\0"))
    at = place.section_header + _SECTION_PLACE_AT
    struct.pack_into("<QQ", changed, at, len(changed), len(section))
    return bytes(changed) + section
