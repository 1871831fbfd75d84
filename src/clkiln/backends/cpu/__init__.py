"""CPUs: machine code from the embedded PoCL."""
