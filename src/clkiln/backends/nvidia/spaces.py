"""LLVM's numbers for NVIDIA's address spaces."""

GLOBAL, LOCAL, CONSTANT, PRIVATE = 1, 3, 4, 5
