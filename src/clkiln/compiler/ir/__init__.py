"""LLVM IR, read and rewritten through LLVM's own C API in a child process."""
