from pathlib import Path

import clkiln
from clkiln.backends.intel import measure
from tests.compiler.kernels import PLAIN, images


def test_it_reaches_intel_s_compiler():
    def registers(*options):
        (image,) = images(clkiln.build("k.cl", targets="intel-acm-g10", options=options)).values()
        return measure.resources(image)["k"].registers

    Path("k.cl").write_text(PLAIN)
    assert (registers(), registers("--driver-option=-cl-intel-256-GRF-per-thread")) == (128, 256)
