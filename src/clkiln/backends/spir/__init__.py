"""SPIR, the LLVM bitcode that drivers with `cl_khr_spir` take."""
