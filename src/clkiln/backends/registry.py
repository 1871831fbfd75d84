"""Every back end. A new vendor is a folder beside this file and a line here.

tests/backends/acme/ is a small example.
"""

from pkgutil import resolve_name

from clkiln.compiler.catalogue import Catalogue

# Of those that can serve a device, the first listed is taken.
_BACKENDS = (
    "amd.backend:AmdBackend",
    "radeon.gcn:GcnListingBackend",
    "radeon.terascale:TeraScaleBackend",
    "nvidia.backend:NvidiaBackend",
    "nvidia.backend:PtxBackend",
    "spirv.backend:SpirvBackend",
    "spir.backend:SpirBackend",
    "intel.backend:IntelBackend",
    "cpu.backend:CpuBackend",
    "driver.backend:DriverBackend",
)

CATALOGUE = Catalogue(
    [resolve_name(f"clkiln.backends.{name}")() for name in _BACKENDS],
    default_targets=("amd", "nvidia", "spirv"),
)
