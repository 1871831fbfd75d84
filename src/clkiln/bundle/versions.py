"""When a launch may go to a specialised version of its kernel. docs/format.md has the layout."""

from collections.abc import Iterable
from struct import Struct
from typing import NamedTuple

from .model import Image
from .records import Cursor, string_list, strings

BUFFER, INPUT, IMAGE = b"bri"  # the second is a buffer that the kernel only reads

_GROUP_AND_FLAGS = Struct("<4I")
_THREADS, _SIZES = Struct("<6I"), Struct("<2Q")
_RULE = Struct("<I2QI")


class ArgumentRule(NamedTuple):
    """Of an integer, or of a buffer's address, the bits under the mask must be these."""

    place: int
    mask: int = 0
    bits: int = 0
    is_distinct: bool = False


class Threads(NamedTuple):
    """How a version is launched whose threads each do several work-items."""

    group: tuple[int, int, int]
    items: tuple[int, int, int]


class Version(NamedTuple):
    kernel: str
    name: str  # in the image; empty for the general kernel
    group: tuple[int, int, int]  # zeros for any
    zero_offset: bool
    chooses_group: bool  # it takes only launches that have none, and gives them `group`
    ignores_group: bool  # so it also takes those whose group the driver chooses
    kinds: tuple[int, ...]  # of each argument: BUFFER, INPUT, IMAGE, an integer's size, or 0
    rules: tuple[ArgumentRule, ...]
    threads: Threads | None = None
    sizes: tuple[int, int] | None = None  # the fewest work-items of a launch, and the most


def pack_versions(versions: Iterable[Version]) -> bytes:
    return string_list(map(_pack_version, versions))


def _pack_version(one: Version) -> bytes:
    threads, sizes = one.threads, one.sizes
    flags = one.zero_offset, one.chooses_group, one.ignores_group, bool(threads), bool(sizes)
    return (
        strings(one.kernel, one.name)
        + _GROUP_AND_FLAGS.pack(*one.group, sum(flag << bit for bit, flag in enumerate(flags)))
        + strings(bytes(one.kinds))
        + string_list(_RULE.pack(*rule) for rule in one.rules)
        + (_THREADS.pack(*threads.group, *threads.items) if threads else b"")
        + (_SIZES.pack(*sizes) if sizes else b"")
    )


def versions_of(image: Image) -> list[Version]:
    items = Cursor(image.versions).string_list() if image.versions else []
    return [_unpack_version(Cursor(item)) for item in items]


def _unpack_version(cursor: Cursor) -> Version:
    kernel, name = cursor.text(), cursor.text()
    x, y, z, flags = cursor.numbers(_GROUP_AND_FLAGS)
    kinds = tuple(cursor.string())
    rows = (Cursor(item).numbers(_RULE) for item in cursor.string_list())
    rules = tuple(ArgumentRule(place, mask, bits, bool(apart)) for place, mask, bits, apart in rows)
    zero_offset, chooses, ignores, shares, has_sizes = (bool(flags >> bit & 1) for bit in range(5))
    version = Version(kernel, name, (x, y, z), zero_offset, chooses, ignores, kinds, rules)
    if shares:
        x, y, z, across, down, deep = cursor.numbers(_THREADS)
        version = version._replace(threads=Threads((x, y, z), (across, down, deep)))
    if has_sizes:
        least, most = cursor.numbers(_SIZES)
        version = version._replace(sizes=(least, most))
    return version
