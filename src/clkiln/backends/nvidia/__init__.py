"""NVIDIA GPUs: PTX from LLVM and our own builtin library, and machine code from ptxas."""
