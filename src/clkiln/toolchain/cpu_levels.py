"""The instruction-set levels that PoCL compiles for."""

from clkiln.toolchain.host import cpu_flags

# The flags in /proc/cpuinfo that each level needs. On a machine, PoCL takes the last that fits.
LEVELS = {
    "sse2": "sse2",
    "ssse3": "ssse3 cx16",
    "sse41": "sse4_1 cx16",
    "avx": "avx cx16 popcnt",
    "avx_f16c": "avx cx16 popcnt f16c",
    "avx_fma4": "avx cx16 popcnt xop fma4",
    "avx2": "avx avx2 cx16 popcnt abm f16c fma bmi1 bmi2",
    "avx512": "avx512f",
}
WITH_FMA = ("avx_fma4", "avx2", "avx512")


def host_level() -> str:
    flags = cpu_flags()
    return [level for level, needs in LEVELS.items() if flags >= set(needs.split())][-1]
