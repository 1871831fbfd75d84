"""Every back end. A new vendor is a folder beside this file and a line here.

tests/backends/acme/ is a small example.
"""

from clkiln.compiler.catalogue import Catalogue, Entry

# Of those that can serve a device, the first listed is taken.
_BACKENDS = (
    Entry("amd", "amd.backend:AmdBackend", r"amd|gfx(?![67]).*"),
    Entry("amd-ir", "amd.backend:SharedIrBackend"),
    Entry("radeon", "radeon.gcn:GcnListingBackend"),
    Entry("terascale", "radeon.terascale:TeraScaleBackend"),
    Entry("nvidia", "nvidia.backend:NvidiaBackend", r"nvidia|sm_.*"),
    Entry("ptx", "nvidia.backend:PtxBackend", r"compute_.*"),
    Entry("spirv", "spirv.backend:SpirvBackend", r"spirv"),
    Entry("spir", "spir.backend:SpirBackend", r"spir"),
    Entry("intel", "intel.backend:IntelBackend", r"intel.*"),
    Entry("cpu", "cpu.backend:CpuBackend", r"cpu.*"),
    Entry("driver", "driver.backend:DriverBackend", r"device:.*"),
)

CATALOGUE = Catalogue(_BACKENDS, default_targets=("amd", "nvidia", "spirv"))
