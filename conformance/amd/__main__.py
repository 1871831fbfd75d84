"""Builds darktable for `amd` and `spirv`, and has comgr read each code object."""

import sys
import tempfile

import clkiln
from clkiln.bundle.reader import Bundle
from conformance import corpus
from conformance.amd.comgr import disagreements

sources = corpus.darktable()
with tempfile.TemporaryDirectory() as folder:
    paths, options = [source.path for source in sources], sources[0].options
    built = clkiln.build(paths, f"{folder}/darktable.clbin", targets="amd,spirv", options=options)
    with Bundle.open(built) as bundle:
        images = sum(len(program.images) for program in bundle.programs)
        kernels = sum(len(program.kernels) for program in bundle.programs)
        print(f"{len(bundle.programs)} programs, {kernels} kernels, {images} images")
    count, found = disagreements(built)
print(*found, f"comgr read {count} code objects, and disagreed on {len(found)}", sep="\n")
sys.exit(bool(found))
