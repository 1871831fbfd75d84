"""Reads the metadata note of an AMD code object."""

import io
from typing import Any

from clkiln.bundle.model import Argument, Kernel

_METADATA_NOTE = 32
_KINDS = {"by_value": "value", "global_buffer": "pointer", "dynamic_shared_pointer": "pointer"}


def metadata(code_object: bytes) -> dict[str, Any]:
    import msgpack
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import NoteSection

    section = ELFFile(io.BytesIO(code_object)).get_section_by_name(".note")
    for note in section.iter_notes() if isinstance(section, NoteSection) else ():
        if note["n_name"] == "AMDGPU" and note["n_type"] == _METADATA_NOTE:
            return dict(msgpack.unpackb(note["n_descdata"]))
    return {}


def kernel_notes(code_object: bytes) -> list[dict[str, Any]]:
    return list(metadata(code_object).get("amdhsa.kernels", []))


def kernels(code_object: bytes) -> list[Kernel]:
    return [
        Kernel(
            note[".name"],
            tuple(
                _argument(row)
                for row in note.get(".args", ())
                if not row[".value_kind"].startswith("hidden_")
            ),
            tuple(size) if (size := note.get(".reqd_workgroup_size")) else None,
        )
        for note in kernel_notes(code_object)
    ]


def _argument(row: dict[str, Any]) -> Argument:
    kind = _KINDS.get(row[".value_kind"], row[".value_kind"])
    qualifiers = [name for name in ("const", "restrict", "volatile") if row.get(f".is_{name}")]
    return Argument(
        name=row.get(".name", ""),
        type_name=row.get(".type_name", ""),
        kind=kind,
        address_space=row.get(".address_space", "global" if kind == "image" else "private"),
        access=row.get(".access", "none"),
        qualifiers=" ".join(qualifiers),
        size=row[".size"] if kind == "value" else 0,
    )
