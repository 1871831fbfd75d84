"""Loads clkiln's code objects on AMD's own runtimes, beside their builds from source."""

import sys

from conformance.runtimes import command

RUNTIMES = "rocm-stable", "rocm-sid", "rocm-experimental"
TARGETS = "gfx906", "gfx1030", "gfx1100", "gfx1201"

if __name__ == "__main__":
    sys.exit(command.main("conformance.amd", __doc__, dict.fromkeys(RUNTIMES, TARGETS)))
