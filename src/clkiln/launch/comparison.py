"""How far the outputs of two builds are apart."""

from dataclasses import dataclass

import numpy as np

from clkiln.launch.arguments import Array


@dataclass(frozen=True)
class Difference:
    output: str
    count: int  # of the values that differ by more than the tolerance
    index: int  # of the first of them, in the flattened output
    values: tuple[str, str]


def differences(
    ours: dict[str, Array], theirs: dict[str, Array], tolerance: float
) -> list[Difference]:
    """Floats may differ by `tolerance` times their size; anything else must be equal."""
    found = []
    for name, data in ours.items():
        one, other = data.ravel(), theirs[name].ravel()
        if data.dtype.kind in "fc":
            same = np.isclose(one, other, rtol=tolerance, atol=0, equal_nan=True)
        else:
            same = one == other
        if len(wrong := np.flatnonzero(~same)):
            index = int(wrong[0])
            found.append(Difference(name, len(wrong), index, (str(one[index]), str(other[index]))))
    return found
