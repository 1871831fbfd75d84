"""How a listing goes into a bundle."""

from clkiln.backends import queries
from clkiln.bundle.model import Image, Method, Query, Rank
from clkiln.compiler.target import Target

# No device has this name, and a loader quotes it as its reason to pass the image over.
_NO_DEVICE = queries.text_is(Query.DEVICE_NAME, "<none: this is a listing, which no driver loads>")


def image_of(target: Target) -> Image:
    return Image(target.name, "listing", Rank.EXACT, Method.BINARY, (_NO_DEVICE,))
