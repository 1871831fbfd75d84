"""Loads clkiln's zebins on Intel's own runtimes, beside their builds from source."""

import sys

from conformance.runtimes import command

TARGETS = {
    "intel-oldstable": ("intel-tgllp", "intel-acm-g10"),
    "intel-sid": ("intel-tgllp", "intel-acm-g10", "intel-mtl-u", "intel-bmg-g21"),
}

if __name__ == "__main__":
    sys.exit(command.main("conformance.intel", __doc__, TARGETS))
