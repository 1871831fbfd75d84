"""Kernels in gdb, on the embedded CPU runtime, and under oclgrind."""
