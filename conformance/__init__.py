"""Checks of images against drivers' own compilers; see docs/maintainers/conformance.md."""
