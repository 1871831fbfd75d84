"""The .clbin file format, as docs/format.md specifies it."""
