"""piglit's OpenCL execution tests, from clkiln's images and from source."""
