"""How a launch goes wrong."""

from clkiln.bundle.errors import Error


class LaunchError(Error):
    """The kernel cannot be run as asked."""


class NoDevice(LaunchError):
    """No OpenCL device is installed."""


class NoFittingDevice(LaunchError):
    """There are devices, and none takes any of the images."""
