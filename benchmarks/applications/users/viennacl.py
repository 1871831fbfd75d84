"""ViennaCL's solvers. It is a library of C++ headers, so `viennacl.cpp` is its user."""

import ctypes
import hashlib
import subprocess
from pathlib import Path

import numpy as np

from benchmarks.applications.users import REPEATS, save, started
from conformance import corpus

source = Path(__file__).with_suffix(".cpp")
library = corpus.cache_folder() / f"viennacl-{hashlib.sha256(source.read_bytes()).hexdigest()}.so"
if not library.exists():
    (headers,) = corpus.fetch("libviennacl-dev", "usr/include")
    words = "-std=c++14", "-O1", "-w", "-shared", "-fPIC", f"-I{headers}"
    subprocess.run(["c++", *words, source, "-lOpenCL", "-o", library], check=True)
queue, shrink = started()
side = max(32, 1024 // shrink)
results = np.random.default_rng(0).random((9, side * side))
handles = (ctypes.c_void_p(one.int_ptr) for one in (queue.context, queue.device, queue))
ctypes.CDLL(library).run(*handles, side, REPEATS, results.ctypes)
save({str(number): row for number, row in enumerate(results)})
