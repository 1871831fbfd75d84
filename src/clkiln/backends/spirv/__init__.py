"""SPIR-V, the portable intermediate language."""
