"""The `[[launches]]` tables of clkiln.toml."""

import math
from typing import Any

from clkiln.compiler.facts import ALIGNMENT, MOST_RESIDENT, MOST_SIZE, Facts, Group

LAUNCH_KEYS = {
    "kernel": "The kernel's name",
    "values": "By integer argument, its value. An argument goes by its name, or its number from 0",
    "multiples": "By integer argument, a power of two that divides it",
    "distinct": "The buffers that overlap no other argument",
    "aligned": f"The buffers that start at a multiple of {ALIGNMENT} bytes",
    "group": "The local size, as up to three numbers. It divides the global size",
    "zero-offset": "`true` if the global offset is zero",
    "choose-group": "The local size to give a launch that has none, if it divides the global size",
    "items-per-thread": "How many work-items an NVIDIA thread does in each dimension. "
    "`choose-group` then counts threads, and need not divide the global size",
    "items-apart": "`true` if a thread's items in a row are a group apart, and no neighbours",
    "resident-groups": "How many groups an NVIDIA compute unit must hold, which sets the registers",
    "least-size": "The fewest work-items that a launch has",
    "most-size": "The most work-items that a launch has",
    "tuned-on": "The target on which `tune` found this best. Its vendor's take no untuned table",
    "recorded": "`true` if nobody has timed it, so that `build` leaves out a version that may lose",
}
_MOST_ITEMS = 64


def facts_of(entries: dict[str, Any]) -> Facts:
    """Raises ValueError with a key, and what it must be."""

    def typed(key: str, default: Any, described: str) -> Any:
        if type(value := entries.get(key, default)) is not type(default):
            raise ValueError(key, described)
        return value

    def numbers(key: str, described: str) -> tuple[tuple[str, int], ...]:
        table = typed(key, {}, described)
        if not all(type(number) is int for number in table.values()):
            raise ValueError(key, described)
        return tuple(table.items())

    def count(key: str, most: int, least: int = 1) -> int:
        described = f"a number from {max(least, 1)}" + f" to {most}" * (most < MOST_SIZE)
        if key in entries and not max(least, 1) <= typed(key, 0, described) <= most:
            raise ValueError(key, described)
        return int(entries.get(key, 0))

    def names(key: str) -> tuple[str, ...]:
        if not all(type(one) in (str, int) for one in typed(key, [], "a list of arguments")):
            raise ValueError(key, "a list of arguments")
        return tuple(map(str, entries.get(key, ())))

    def group(key: str) -> Group | None:
        sizes = typed(key, [1], described := "a list of one to three sizes")
        if not (1 <= len(sizes) <= 3 and all(type(one) is int and one > 0 for one in sizes)):
            raise ValueError(key, described)
        if math.prod(sizes) > 1 << 16:
            raise ValueError(key, "a size that some device has")
        x, y, z = (*sizes, 1, 1)[:3]
        return (x, y, z) if key in entries else None

    multiples = numbers("multiples", described := "a table of powers of two")
    if any(not 0 < factor < 1 << 63 or factor & (factor - 1) for _, factor in multiples):
        raise ValueError("multiples", described)
    if not typed("kernel", "", "a kernel's name"):
        raise ValueError("kernel", "a kernel's name")
    if items := group("items-per-thread"):
        if math.prod(items) > _MOST_ITEMS:
            raise ValueError("items-per-thread", f"at most {_MOST_ITEMS} in all")
        if "choose-group" not in entries:
            raise ValueError("choose-group", "given where there is 'items-per-thread'")
    elif "group" in entries and "choose-group" in entries:
        raise ValueError("choose-group", "left out where there is a 'group'")
    elif "items-apart" in entries:
        raise ValueError("items-apart", "left out where there is no 'items-per-thread'")
    elif "resident-groups" in entries and "group" not in entries:
        raise ValueError("resident-groups", "left out where the size of a group is not known")
    return Facts(
        entries["kernel"],
        numbers("values", "a table of integers; a known float could change how results round"),
        multiples,
        names("distinct"),
        names("aligned"),
        group("group"),
        typed("zero-offset", False, "true or false"),
        group("choose-group"),
        items,
        typed("items-apart", False, "true or false"),
        count("resident-groups", MOST_RESIDENT),
        least := count("least-size", MOST_SIZE),
        count("most-size", MOST_SIZE, least),
        typed("tuned-on", "", "a target"),
        typed("recorded", False, "true or false"),
    )


def entries_of(facts: Facts) -> dict[str, Any]:
    def sizes(group: Group | None) -> list[int]:
        listed = list(group or ())
        while len(listed) > 1 and listed[-1] == 1:
            listed.pop()
        return listed

    entries = {
        "kernel": facts.kernel,
        "values": dict(facts.values),
        "multiples": dict(facts.multiples),
        "distinct": list(facts.distinct),
        "aligned": list(facts.aligned),
        "group": sizes(facts.group),
        "zero-offset": facts.zero_offset,
        "choose-group": sizes(facts.choose_group),
        "items-per-thread": sizes(facts.items),
        "items-apart": facts.items_apart,
        "resident-groups": facts.resident_groups,
        "least-size": facts.least_size,
        "most-size": facts.most_size,
        "tuned-on": facts.tuned_on,
        "recorded": facts.recorded,
    }
    return {key: value for key, value in entries.items() if value}
