"""Seeded kernels that have one defined result, run from our images and from the driver's build."""
