"""Kernel time inside unchanged applications, from our images and from the driver."""
