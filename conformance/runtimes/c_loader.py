"""clkiln.h as a library, so that one process can try both loaders."""

import ctypes
import functools
from pathlib import Path

from clkiln import sdk
from clkiln.bundle.errors import Error
from conformance.corpus import call

_SOURCE = """
#define CL_TARGET_OPENCL_VERSION 300
#define CLKILN_IMPLEMENTATION
#include <clkiln.h>

cl_program load(cl_context context, const char *path, char *said, size_t room) {
    clkiln_options options = {.no_compile = 1, .no_cache = 1};
    clkiln_report report;
    clkiln_bundle *bundle = clkiln_open_file(path, &report);
    cl_program program = bundle ? clkiln_load(context, bundle, &options, &report) : NULL;
    snprintf(said, room, "%s", report.text);
    clkiln_free_report(&report);
    clkiln_close(bundle);
    return program;
}
"""


def build(folder: Path) -> Path:
    (folder / "loader.c").write_text(_SOURCE)
    headers = f"-I{Path(sdk.__file__).parent}"
    call(["cc", "-shared", "-fPIC", headers, "loader.c", "-lOpenCL", "-o", "loader.so"], folder)
    return folder / "loader.so"


@functools.cache
def _function(library: Path) -> ctypes._CFuncPtr:
    function = ctypes.CDLL(str(library)).load
    function.restype = ctypes.c_void_p
    function.argtypes = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_size_t
    return function


def load(library: Path, context: int, bundle: Path) -> int:
    said = ctypes.create_string_buffer(2000)
    if program := _function(library)(context, bytes(bundle), said, len(said)):
        return program
    raise Error(f"clkiln.h: {said.value.decode(errors='replace')}")
