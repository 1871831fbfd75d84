"""The back ends at hand, and the targets behind the names that users type."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from clkiln.compiler.backend import Backend
from clkiln.compiler.errors import UsageError, suggestion
from clkiln.compiler.option_table import Option
from clkiln.compiler.options import Options
from clkiln.compiler.target import Target


@dataclass(frozen=True)
class TargetChoice:
    target: Target
    named: bool  # False when only a group brought it, so that it may be skipped


class Catalogue:
    def __init__(self, backends: Sequence[Backend], default_targets: Sequence[str]) -> None:
        self.backends = {backend.name: backend for backend in backends}
        self.default_targets = default_targets
        self.input_stages = {stage for backend in backends for stage in backend.input_stages}
        self.binary_stages = {stage for backend in backends for stage in backend.binary_stages}

    @property
    def options(self) -> list[Option]:
        return [option for backend in self.backends.values() for option in backend.options]

    def targets(self) -> list[Target]:
        return [target for backend in self.backends.values() for target in backend.targets()]

    def target(self, name: str) -> Target:
        (target,) = self.find(name, Options())
        return target

    def backend(self, target: Target) -> Backend:
        return self.backends[target.backend]

    def choose(self, names: Iterable[str], options: Options) -> list[TargetChoice]:
        chosen: dict[str, TargetChoice] = {}
        for name in split_names(names):
            for choice in self._resolve(name, options):
                if choice.named or choice.target.name not in chosen:
                    chosen[choice.target.name] = choice
        return list(chosen.values())

    def find(self, name: str, options: Options) -> list[Target]:
        """The targets behind a name or group, with no guess at a product."""
        return [t for backend in self.backends.values() for t in backend.resolve(name, options)]

    def knows(self, name: str) -> bool:
        return any(target.name == name for target in self.targets())

    def _resolve(self, name: str, options: Options) -> list[TargetChoice]:
        if found := self.find(name.lower(), options):
            return [TargetChoice(target, name.lower() not in target.groups) for target in found]
        targets = self.targets()
        products = {
            self._plain(product): target for target in targets for product in target.products
        }
        if self._plain(name) in products:
            return [TargetChoice(products[self._plain(name)], True)]
        known = [word for target in targets for word in (target.name, *target.groups)]
        hint = suggestion(name.lower(), known) or suggestion(self._plain(name), products)
        raise UsageError(f"unknown target {name!r}{hint or '.'} `clkiln targets` lists them.")

    def _plain(self, product: str) -> str:
        """A product's name without its brand, spaces and punctuation."""
        brands = "|".join(brand for backend in self.backends.values() for brand in backend.brands)
        return re.sub(rf"\b({brands})\b|[\W_]", "", product.lower())


def split_names(names: Iterable[str]) -> list[str]:
    return [name.strip() for listed in names for name in listed.split(",") if name.strip()]
