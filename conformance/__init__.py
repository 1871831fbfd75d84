"""Checks of clkiln's images against drivers' own compilers; see docs/conformance.md."""
