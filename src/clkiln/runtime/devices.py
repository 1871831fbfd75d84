"""The installed OpenCL devices."""

from contextlib import suppress

import pyopencl


def all_devices() -> list[pyopencl.Device]:
    """Those of every platform, in the order of `device:N`."""
    devices: list[pyopencl.Device] = []
    with suppress(pyopencl.Error):  # how OpenCL says that there are none
        for platform in pyopencl.get_platforms():
            with suppress(pyopencl.Error):
                devices += platform.get_devices()
    return devices
