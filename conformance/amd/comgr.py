"""Asks comgr for the processor and kernels of each code object in a bundle. It needs no GPU."""

import ctypes
import json
import subprocess
import sys
from ctypes import byref, c_size_t, c_uint64
from pathlib import Path

from clkiln.bundle.reader import Bundle
from clkiln.toolchain.components import read_pins
from clkiln.toolchain.process import python_command

# comgr 6.3 knows none of these.
UNKNOWN_TO_COMGR = ("gfx950", "gfx1153", "gfx9-4-generic")
_EXECUTABLE = 8


def disagreements(bundle: Path) -> tuple[int, list[str]]:
    """How many images comgr read, and where it differs from the bundle's own tables."""
    comgr = read_pins(Path(__file__).with_name("pins.json"))["comgr"]
    library = comgr.install() / "lib/libamd_comgr.so"
    count, found = json.loads(subprocess.check_output(python_command(__name__, library, bundle)))
    return count, found


class _Comgr:
    def __init__(self, path: str) -> None:
        self._library = ctypes.CDLL(path)

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._library, f"amd_comgr_{name}")(*arguments):
            raise ValueError(f"{name} gave {status}")

    def handle(self, name: str, *arguments: object) -> c_uint64:
        self.call(name, *arguments, byref(result := c_uint64()))
        return result

    def text(self, name: str, subject: c_uint64) -> str:
        self.call(name, subject, byref(size := c_size_t()), None)
        self.call(name, subject, byref(size), result := ctypes.create_string_buffer(size.value))
        return result.value.decode()

    def read(self, code: bytes) -> tuple[str, list[str]]:
        data = self.handle("create_data", _EXECUTABLE)
        self.call("set_data", data, c_size_t(len(code)), code)
        listed = self.handle(
            "metadata_lookup", self.handle("get_data_metadata", data), b"amdhsa.kernels"
        )
        names = []
        for index in range(self.handle("get_metadata_list_size", listed).value):
            kernel = self.handle("index_list_metadata", listed, c_size_t(index))
            name, descriptor = (
                self.text("get_metadata_string", self.handle("metadata_lookup", kernel, key))
                for key in (b".name", b".symbol")
            )
            self.handle("symbol_lookup", data, descriptor.encode())
            names.append(name)
        return self.text("get_data_isa_name", data), sorted(names)


def main() -> None:
    comgr, count, found = _Comgr(sys.argv[1]), 0, []
    with Bundle.open(sys.argv[2]) as bundle:
        for program in bundle.programs:
            for stored in program.images:
                target = stored.image.target
                if stored.image.kind != "code-object" or target in UNKNOWN_TO_COMGR:
                    continue
                count += 1
                expected = f"amdgcn-amd-amdhsa--{target}", sorted(k.name for k in program.kernels)
                try:
                    read: object = comgr.read(bundle.read(stored))
                except ValueError as error:
                    read = error
                if read != expected:
                    found.append(f"{stored}: {read}, not {expected}")
    json.dump([count, found], sys.stdout)
