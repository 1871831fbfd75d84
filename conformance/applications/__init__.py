"""Unchanged applications through `clkiln record`, `build` and `exec --strict`."""
