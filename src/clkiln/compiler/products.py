"""Finds a target by the name of a product, as people and drivers write it."""

import re
from collections.abc import Iterable

from clkiln.compiler.target import Target

# What drivers add to a product's name, and what tells no two chips apart.
_FILLER = (
    r"\((r|tm)\)|\[0x\w+\]|\bmig \S+|\b(graphics|gpu|laptop|series|edition|generation|workstation"
    r"|server|data center|with|max-q|design|oem|pcie|sxm\d?|nvl|hbm\d?e?|\d+ ?gb)\b"
)
_LONGEST_NAME = 200


class Products:
    def __init__(self, targets: Iterable[Target], brands: Iterable[str]) -> None:
        self._ignored = re.compile(rf"{_FILLER}|\b({'|'.join(brands)})\b|[\W_]")
        self._known = {
            self._plain(product): (product, target)
            for target in targets
            for product in target.products
        }

    def find(self, name: str) -> Target | None:
        """All of the name must match: a letter more can mean another chip, as in RX 6800M."""
        return self._known.get(self._plain(name), ("", None))[1]

    def nearest(self, name: str) -> list[str]:
        import difflib  # only an error needs it

        plain = self._plain(name)
        longer = [known for known in self._known if plain and plain in known]
        close = dict.fromkeys([*longer, *difflib.get_close_matches(plain, self._known)])
        return [self._known[known][0] for known in close][:4]

    def _plain(self, name: str) -> str:
        return self._ignored.sub("", name[:_LONGEST_NAME].lower())
