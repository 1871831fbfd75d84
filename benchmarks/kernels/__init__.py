"""Kernel time from clkiln's images, over the time from the driver's own compiler."""
