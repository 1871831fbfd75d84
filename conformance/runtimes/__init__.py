"""AMD's and Intel's OpenCL runtimes, from Debian's suites. They need no GPU, and run no kernel."""
