"""What compiled kernels cost, and what they give away."""
