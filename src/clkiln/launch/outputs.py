"""What a kernel wrote: as text, as JSON, in files, and against another build's."""

import io
import math
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from clkiln.bundle.files import naming_write_errors, write_whole
from clkiln.launch.arguments import Array
from clkiln.overwrite import Output, refuse_overwrite

_MOST_PRINTED = 1024


def output_lines(outputs: Mapping[str, Array], advice: str = "") -> Iterator[str]:
    """`advice` follows a line that is cut short."""
    for name, data in outputs.items():
        shown = " ".join(map(str, data.ravel()[:_MOST_PRINTED]))
        rest = f" ... ({data.size} values{advice})" if data.size > _MOST_PRINTED else ""
        yield f"{name}: {shown}{rest}"


def as_json(value: object) -> object:
    """What JSON has no number for becomes text, such as "nan"."""
    if isinstance(value, list | tuple | np.ndarray):
        return [as_json(item) for item in value]
    number = value.item() if isinstance(value, np.generic) else value
    is_plain = isinstance(number, int) or (isinstance(number, float) and math.isfinite(number))
    return number if is_plain else str(number)


def save(outputs: dict[str, Array], folder: Path, inputs: dict[str, list[str]]) -> None:
    """Writes each as NAME.npy. `inputs` lists the files that must not be replaced, by role."""
    files = {
        Output(folder / f"{name.replace('/', '-')}.npy", f"the saved output {name}"): data
        for name, data in outputs.items()
    }
    refuse_overwrite(files, inputs)
    with naming_write_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
    for file, data in files.items():
        np.save(content := io.BytesIO(), data)
        write_whole(file.path, content.getvalue())


def differences(
    ours: dict[str, Array], theirs: dict[str, Array], tolerance: float
) -> list[dict[str, object]]:
    """For each output that differs: how many values do, and the first one's flat index and values.

    Floats may differ by `tolerance` times their size; anything else must be equal.
    """
    found = []
    for name, data in ours.items():
        one, other = data.ravel(), theirs[name].ravel()
        if data.dtype.kind in "fc":
            same = np.isclose(one, other, rtol=tolerance, atol=0, equal_nan=True)
        else:
            same = one == other
        if len(wrong := np.flatnonzero(~same)):
            index = int(wrong[0])
            values = [str(one[index]), str(other[index])]
            found.append({"output": name, "count": len(wrong), "index": index, "values": values})
    return found
