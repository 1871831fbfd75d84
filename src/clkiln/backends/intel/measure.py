"""Figures from a zebin's description of its kernels."""

from clkiln.backends.intel import zebin
from clkiln.compiler.resources import Measured, Resources


def measure(image: bytes) -> dict[str, Measured]:
    return {name: Measured(_resources(own)) for name, own in zebin.resources(image).items()}


def _resources(own: zebin.ZebinResources) -> Resources:
    return Resources(
        registers=own.registers,
        spills=-(-own.spill_memory // (4 * own.simd_size)),
        private_memory=own.private_memory,
        local_memory=own.local_memory,
        code_size=own.code_size,
        wave_size=own.simd_size,
        details={
            "grf_count": own.registers,
            "simd_size": own.simd_size,
            "spill_size": own.spill_memory,
            "slm_size": own.local_memory,
        },
    )
