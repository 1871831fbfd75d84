"""Every builtin of the NVIDIA back end, against exact references and the driver."""
