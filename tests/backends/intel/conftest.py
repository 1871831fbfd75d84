import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ICD = Path("/etc/OpenCL/vendors/intel.icd")


@pytest.fixture(autouse=True)
def intel_tools(tmp_path, monkeypatch):
    if not (shutil.which("ocloc") and shutil.which("iga64") and ICD.exists()):
        pytest.skip("needs intel-opencl-icd and libigc-tools")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def intel_runtime(tmp_path):
    """Loads a bundle on Intel's real GPU runtime, which can simulate a device that runs nothing."""

    def load(bundle, product):
        simulation = {
            "OCL_ICD_VENDORS": str(ICD),
            "NEOReadDebugKeys": "1",
            "SetCommandStreamReceiver": "1",
            "ProductFamilyOverride": product,
        }
        command = [sys.executable, Path(__file__).with_name("load.py"), bundle]
        printed = subprocess.check_output(command, env=os.environ | simulation, timeout=120)
        return json.loads(printed)

    return load
