"""Kernel arguments as users type them, checked against the kernel's signature."""

import math
import re
from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np

from clkiln.bundle.model import Argument
from clkiln.launch.errors import LaunchError

Array = np.ndarray[Any, np.dtype[Any]]

SCALARS = {
    name: np.dtype(code)
    for name, code in {
        "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4",
        "long": "i8", "ulong": "u8", "half": "f2", "float": "f4", "double": "f8",
    }.items()
}  # fmt: skip
ADDRESSING = ("none", "clamp", "clamp_to_edge", "repeat", "mirrored_repeat")

_TYPE = rf"(?P<scalar>{'|'.join(SCALARS)})(?P<width>2|3|4|8|16)?"
_TYPED = re.compile(rf"{_TYPE}(\[(?P<shape>\d{{1,12}}(,\d{{1,12}})*|)\])?(:(?P<values>.+))?")
_EXAMPLES = {
    "value": "a value such as float:2",
    "pointer": "a buffer such as 'int[64]' or @x.npy",
    "image": "an image such as 'float4[480,640]' or @x.npy",
    "sampler": "a sampler such as sampler:linear,clamp_to_edge,normalized",
}


@dataclass(frozen=True)
class Buffer:
    data: Array
    output: bool = False  # whether it is read back after the launch


@dataclass(frozen=True)
class ImageArgument:
    data: Array  # the last axis is the channels
    output: bool = False
    order: str = ""  # such as RGBA; by default it follows from the data, as the type does
    channel_type: str = ""
    type_name: str = "image2d_t"


@dataclass(frozen=True)
class Local:
    size: int


@dataclass(frozen=True)
class Sampler:
    normalized: bool
    addressing: str
    linear: bool


# None is a null pointer. Bytes and NumPy values are passed by value.
Given = Buffer | ImageArgument | Local | Sampler | bytes | Array | np.generic | None


def is_output(given: Given) -> TypeGuard[Buffer | ImageArgument]:
    return isinstance(given, Buffer | ImageArgument) and given.output


def parse_argument(text: str, parameter: Argument) -> Given:
    """Raises `LaunchError` with what is wrong, in words that follow the argument's name."""
    if parameter.kind not in _EXAMPLES:
        raise LaunchError(f"is a {parameter.kind}, which the command line cannot make")
    if parameter.kind == "sampler" and re.fullmatch(r"sampler(:.*)?", text):
        return _sampler(text.partition(":")[2])
    if parameter.kind == "pointer" and text == "null" and parameter.address_space != "local":
        return None
    declared = re.fullmatch(_TYPE, parameter.type_name.rstrip("* "))
    if parameter.kind == "value" and declared and re.match(r"[-+.\d]", text):
        text = f"{declared[0]}:{text}"
    data = _array(text.replace(" ", "") if text[:1] != "@" else text, parameter.kind)
    if parameter.kind == "image":
        return ImageArgument(
            data, _is_writable(parameter), type_name=parameter.type_name or "image2d_t"
        )
    if declared:
        _check_elements(data.dtype, declared["scalar"], parameter.kind)
    if parameter.kind == "pointer" and parameter.address_space == "local":
        return Local(data.nbytes)
    if parameter.kind == "pointer":
        return Buffer(data, _is_writable(parameter))
    if data.nbytes != parameter.size:
        raise LaunchError(f"takes {parameter.size} bytes, not {data.nbytes}")
    return data.tobytes()


def _is_writable(parameter: Argument) -> bool:
    if parameter.kind == "image":
        return parameter.access != "read_only"
    return parameter.address_space == "global" and "const" not in parameter.qualifiers.split()


def _check_elements(given: np.dtype[Any], declared: str, kind: str) -> None:
    """Another type would run, and give nonsense. Bytes and records may stand for anything."""
    wanted = SCALARS[declared]
    same = given.itemsize == wanted.itemsize and (given.kind == "f") == (wanted.kind == "f")
    raw = given.kind == "V" or (kind == "pointer" and 1 in (given.itemsize, wanted.itemsize))
    if given.kind == "c":  # complex numbers are pairs of floats
        same = wanted.kind == "f" and given.itemsize == 2 * wanted.itemsize
    if not (same or raw):
        name = next((name for name, dtype in SCALARS.items() if dtype == given), given.name)
        raise LaunchError(f"takes {declared}, not {name}")


def _array(text: str, kind: str) -> Array:
    if text.startswith("@") and kind != "sampler":
        return _read(text[1:])
    typed = _TYPED.fullmatch(text)
    is_array = bool(typed) and typed["shape"] is not None  # type: ignore[index]
    fits = is_array if kind != "value" else bool(typed and typed["values"])
    if not typed or not fits or kind == "sampler":
        raise LaunchError(f"takes {_EXAMPLES[kind]}")
    width, words = int(typed["width"] or 1), (typed["values"] or "0").split(",")
    shape = [int(extent) for extent in (typed["shape"] or "").split(",") if extent]
    if is_array and not shape:
        shape = [math.ceil(len(words) / width)]
    if 0 in shape:
        raise LaunchError("cannot be empty")
    if not is_array and len(words) not in (1, width):
        raise LaunchError(f"takes one number or {width}, not {len(words)}")
    try:
        data = _filled((*shape, width), SCALARS[typed["scalar"]], words)
    except (MemoryError, ValueError):
        raise LaunchError("is too large for this machine's memory") from None
    if width == 3 and kind != "image":  # OpenCL gives three lanes the room of four
        return np.concatenate([data, np.zeros_like(data[..., :1])], axis=-1)
    return data if width > 1 or kind == "image" or not shape else data[..., 0]


def _filled(shape: tuple[int, ...], dtype: np.dtype[Any], words: list[str]) -> Array:
    count = math.prod(shape)
    if words == ["0"]:
        return np.zeros(shape, dtype)
    if words == ["range"]:
        return np.arange(count).astype(dtype).reshape(shape)
    if words == ["random"]:
        generator = np.random.default_rng(0)
        if dtype.kind == "f":
            return generator.random(shape).astype(dtype)
        limits = np.iinfo(dtype)
        return generator.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    if len(words) > count:
        raise LaunchError(f"has room for {count} numbers, not {len(words)}")
    pattern = np.array([_number(word, dtype) for word in words], dtype)
    return np.tile(pattern, math.ceil(count / len(words)))[:count].reshape(shape)


def _number(word: str, dtype: np.dtype[Any]) -> int | float:
    try:
        if dtype.kind == "f":
            return float(re.sub(r"(?<=[\d.])[fF]$", "", word))
        number = int(word, 16 if "x" in word.lower() else 10)
    except ValueError:
        wanted = "a number" if dtype.kind == "f" else "a whole number"
        raise LaunchError(f"has {word!r} where {wanted} belongs") from None
    if not np.iinfo(dtype).min <= number <= np.iinfo(dtype).max:
        raise LaunchError(f"cannot hold {word}")
    return number


def _read(name: str) -> Array:
    try:
        with open(name, "rb") as file:  # noqa: PTH123
            data = np.lib.format.read_array(file, allow_pickle=False)
    except OSError as error:
        raise LaunchError(f"cannot be read: {error.strerror}") from None
    except (ValueError, MemoryError) as error:
        raise LaunchError(f"is not a NumPy .npy file of numbers: {error}") from None
    if not data.size:
        raise LaunchError("cannot be empty")
    return np.ascontiguousarray(data, data.dtype.newbyteorder("="))


def _sampler(listed: str) -> Sampler:
    words = set(filter(None, listed.split(",")))
    known = ("nearest", "linear", "normalized", *ADDRESSING)
    modes = words.intersection(ADDRESSING)
    if not words.issubset(known) or len(modes) > 1 or words >= {"nearest", "linear"}:
        raise LaunchError(f"takes one filter, one addressing mode and `normalized`, of {known}")
    return Sampler("normalized" in words, next(iter(modes), "clamp_to_edge"), "linear" in words)
