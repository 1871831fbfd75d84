"""What a kernel wrote, as text."""

from collections.abc import Iterator, Mapping

from clkiln.launch.arguments import Array

_MOST_PRINTED = 1024


def output_lines(outputs: Mapping[str, Array], advice: str = "") -> Iterator[str]:
    """`advice` follows a line that is cut short."""
    for name, data in outputs.items():
        shown = " ".join(map(str, data.ravel()[:_MOST_PRINTED]))
        rest = f" ... ({data.size} values{advice})" * (data.size > _MOST_PRINTED)
        yield f"{name}: {shown}{rest}"
