"""darktable's and hashcat's kernels, from clkiln's images."""
