"""The container of a PoCL 7.1 binary: a header, the program's files, then each kernel's.

A kernel has a shared object for each way to launch it, named `/KERNEL/VARIANT/KERNEL.so`.
"""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from clkiln.compiler.errors import BuildError

_HEADER = struct.Struct("<8s8xII8xI41x8x")  # magic, version, kernels, entries of the program
_KNOWN = (b"poclbin\0", 11)
_KERNEL_SIZES = struct.Struct("<QQ")  # of the whole record, and of the files that end it

Files = dict[str, bytes]


@dataclass(frozen=True)
class PoclBinary:
    header: bytes
    entries: list[Files]
    kernels: list[tuple[bytes, Files]]  # each one's description, and its files

    @classmethod
    def parse(cls, data: bytes) -> "PoclBinary":
        try:
            magic, version, kernel_count, entry_count = _HEADER.unpack_from(data)
            if (magic, version) != _KNOWN:
                raise BuildError("this image is not from the PoCL that clkiln embeds")
            binary, position = cls(data[: _HEADER.size], [], []), _HEADER.size
            for _ in range(entry_count):
                (size,) = struct.unpack_from("<Q", data, position)
                position += 8 + size
                binary.entries.append(_files(data[position - size : position]))
            for _ in range(kernel_count):
                size, files_size = _KERNEL_SIZES.unpack_from(data, position)
                if not _KERNEL_SIZES.size <= size - files_size <= len(data):
                    raise ValueError
                record = data[position + _KERNEL_SIZES.size : position + size]
                split = len(record) - files_size
                binary.kernels.append((record[:split], _files(record[split:])))
                position += size
            if position != len(data):
                raise ValueError
        except (struct.error, ValueError, OverflowError):
            raise BuildError("this PoCL binary is damaged") from None
        return binary

    def code(self) -> Iterator[tuple[str, str, bytes]]:
        """Yields the kernel's name, the variant and the bytes of each shared object."""
        for _, files in self.kernels:
            for path, data in files.items():
                if path.endswith(".so") and path.count("/") == 3:
                    _, kernel, variant, _ = path.split("/")
                    yield kernel, variant, data

    def encode(self, keep: Callable[[str], bool]) -> bytes:
        """The binary with the files that pass `keep`, sorted, since PoCL's order varies."""
        parts = [self.header]
        for entry in sorted(map(_packed, self.entries)):
            parts += [struct.pack("<Q", len(entry)), entry]
        for description, files in self.kernels:
            packed = _packed({path: data for path, data in files.items() if keep(path)})
            size = _KERNEL_SIZES.size + len(description) + len(packed)
            parts += [_KERNEL_SIZES.pack(size, len(packed)), description, packed]
        return b"".join(parts)


def _files(data: bytes) -> Files:
    strings, position = [], 0
    while position < len(data):
        (size,) = struct.unpack_from("<I", data, position)
        position += 4 + size
        strings.append(data[position - size : position])
    return dict(zip(map(bytes.decode, strings[::2]), strings[1::2], strict=True))


def _packed(files: Files) -> bytes:
    strings = [string for path in sorted(files) for string in (path.encode(), files[path])]
    return b"".join(struct.pack("<I", len(string)) + string for string in strings)
