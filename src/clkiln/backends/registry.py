"""Every back end. A new vendor is a folder beside this file and a line here."""

from clkiln.backends.amd.backend import AmdBackend
from clkiln.backends.cpu.backend import CpuBackend
from clkiln.backends.driver.backend import DriverBackend
from clkiln.backends.intel.backend import IntelBackend
from clkiln.backends.nvidia.backend import NvidiaBackend, PtxBackend
from clkiln.backends.radeon.gcn import GcnListingBackend
from clkiln.backends.radeon.terascale import TeraScaleBackend
from clkiln.backends.spir.backend import SpirBackend
from clkiln.backends.spirv.backend import SpirvBackend
from clkiln.compiler.catalogue import Catalogue

CATALOGUE = Catalogue(
    [
        AmdBackend(),
        GcnListingBackend(),
        TeraScaleBackend(),
        NvidiaBackend(),
        PtxBackend(),
        SpirvBackend(),
        SpirBackend(),
        IntelBackend(),
        CpuBackend(),
        DriverBackend(),
    ]
)
