"""Options and types of values that several commands share."""

import re
from typing import Any

import click

_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}


class _Size(click.ParamType):  # type: ignore[type-arg]
    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        size = re.fullmatch(r"([1-9]\d{0,11}) ?([KMG]?)(I?B)?", str(value).upper())
        if not size:
            self.fail(f"{value!r} is not a size such as 512K, 64M or 4G", param, ctx)
        return int(size[1]) * _UNITS[size[2]]


SIZE = _Size()

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
join_option = click.option("--join", is_flag=True, help="Make the files one program, in order.")
image_size_option = click.option("--max-image-size", type=SIZE, default="64M", show_default=True)
key_option = click.option(
    "--key", metavar="KEYFILE", help="Opens an encrypted bundle. Also takes env:NAME."
)
link_option = click.option(
    "--link", "links", multiple=True, metavar="[TARGET=]FILE", help="Link its functions."
)
target_option = click.option(
    "-t", "--target", "--targets", "targets", multiple=True, metavar="TARGET,...",
    help="See `clkiln targets`.",
)  # fmt: skip


def _named_values(
    _: click.Context, __: click.Parameter, given: tuple[str, ...]
) -> tuple[tuple[str, str], ...]:
    if lacking := [text for text in given if "=" not in text]:
        raise click.BadParameter(f"{lacking[0]!r} is not NAME=NUMBER")
    return tuple((name, value) for name, _, value in (text.partition("=") for text in given))


value_option = click.option(
    "--value", "values", multiple=True, metavar="NAME=NUMBER", callback=_named_values,
    help="For a name that was built with --late.",
)  # fmt: skip
