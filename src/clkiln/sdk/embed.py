"""A bundle as C source."""

import re
from pathlib import Path

from clkiln.bundle.errors import Error
from clkiln.bundle.files import naming_write_errors, replacing, write_whole
from clkiln.bundle.reader import Bundle
from clkiln.overwrite import Content, Output, refuse_overwrite

_BYTES_PER_LINE = 1024
# A string compiles many times faster than a list of numbers. `?` could start a trigraph.
_ESCAPES = [
    chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}"
    for byte in range(256)
]
_DECLARATIONS = """\
/* Written by `clkiln embed`. Give these two to clkiln_load_memory or clkiln_open_memory. */
#include <stddef.h>

#ifdef __cplusplus
extern "C" {{
#endif
extern const unsigned char {name}[];
extern const size_t {name}_size;
#ifdef __cplusplus
}}
#endif
"""
_DEFINITIONS = """
const size_t {name}_size = {size};

#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Woverlength-strings"
__attribute__((aligned(16)))
#endif
const unsigned char {name}[] =
"""


def default_name(bundle: Path) -> str:
    """`app.clbin` gives `app_clbin`."""
    name = re.sub(r"\W", "_", bundle.stem, flags=re.ASCII) + "_clbin"
    return name if name[0].isalpha() else f"bundle_{name.lstrip('_')}"


def embed(bundle: Path, output: Path, name: str, header: Path | None = None) -> None:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, flags=re.ASCII):
        raise Error(f"'{name}' is not a C identifier")
    outputs = [Output(output, "the output C file", Content.C_ARRAY)]
    if header:
        outputs.append(Output(header, "the output header", Content.C_ARRAY))
    refuse_overwrite(outputs, {"the input bundle": [bundle]})
    with Bundle.open(bundle) as opened:
        opened.check()
    declarations = _DECLARATIONS.format(name=name)
    with replacing(output) as file, naming_write_errors(output), bundle.open("rb") as source:
        definitions = _DEFINITIONS.format(name=name, size=bundle.stat().st_size)
        file.write((declarations + definitions).encode())
        while line := source.read(_BYTES_PER_LINE):
            file.write(f'"{line.decode("latin-1").translate(_ESCAPES)}"\n'.encode())
        file.write(b";\n")
        if header:
            write_whole(header, declarations.encode())
