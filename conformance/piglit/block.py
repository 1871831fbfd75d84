"""Reads the `/*! ... !*/` block in which a piglit file describes its tests."""

import re
from dataclasses import dataclass

import numpy as np

from conformance.launch import Buffer, Given, ImageArgument, Launch, Local, Sampler

_TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "long": "i8",
    "ulong": "u8",
    "half": "f2",
    "float": "f4",
    "double": "f8",
}
_KEYS = {
    *("name", "kernel_name", "dimensions", "global_size", "local_size", "global_offset"),
    *("clc_version_min", "build_options", "device_regex", "need_image_support"),
    "require_device_extensions",
}
_DEFAULTS = {"dimensions": "1", "global_size": "1 1 1", "local_size": "1 1 1"}
_UNWRITTEN = 0xA5  # fills outputs, so that a kernel that does nothing cannot pass on zeros


@dataclass(frozen=True)
class Expectation:
    values: np.ndarray  # one row an element, without the padding of three-wide vectors
    tolerance: float = 0
    in_ulp: bool = False


@dataclass(frozen=True)
class Subtest:
    name: str
    launch: Launch
    expected: list[Expectation]  # one for each output, in the order of the arguments


class Block:
    def __init__(self, source: str) -> None:
        text = source.partition("/*!")[2].partition("!*/")[0]
        text = re.sub(r"\\[ \t]*\n", " ", re.sub(r"#.*", "", text))
        self._sections: list[list[tuple[str, str]]] = []
        for line in filter(None, map(str.strip, text.splitlines())):
            if line in ("[config]", "[test]"):
                self._sections.append([])
                continue
            key, _, value = map(str.strip, line.partition(":"))
            if key not in {*_KEYS, "arg_in", "arg_out"}:
                raise ValueError(f"unknown line in the test block: {line}")
            self._sections[-1].append((key, value))
        self.config = dict(self._sections[0])
        self.version = int(self.config.get("clc_version_min", 10))

    def options(self) -> tuple[str, ...]:
        major, minor = divmod(max(self.version, 12), 10)
        return (*self.config.get("build_options", "").split(), f"-cl-std=CL{major}.{minor}")

    def subtests(self) -> list[Subtest]:
        return [self._subtest(section) for section in self._sections[1:]]

    def _subtest(self, section: list[tuple[str, str]]) -> Subtest:
        settings = {**_DEFAULTS, **self.config, **dict(section)}
        arguments: dict[int, Given] = {}
        expected: dict[int, Expectation] = {}
        for words in (value.split() for key, value in section if key == "arg_in"):
            arguments[int(words[0])] = _argument(words[1:])
        for words in (value.split() for key, value in section if key == "arg_out"):
            index = int(words[0])
            arguments[index], expected[index] = _output(words[1:], arguments.get(index))

        def sizes(key: str) -> tuple[int, ...] | None:
            if key not in settings:
                return None
            return tuple(map(int, settings[key].split()))[: int(settings["dimensions"])]

        launch = Launch(
            settings["kernel_name"],
            sizes("global_size"),
            sizes("local_size"),
            [arguments[index] for index in range(len(arguments))],
            sizes("global_offset"),
        )
        return Subtest(settings.get("name", ""), launch, [expected[i] for i in sorted(expected)])


def _output(words: list[str], given: Given | None) -> tuple[Given, Expectation]:
    tolerance, in_ulp = 0.0, words[-1] == "ulp"
    if "tolerance" in words:
        position = words.index("tolerance")
        words, tolerance = words[:position], float(words[position + 1])
    wanted = _argument(words)
    _, width, _ = _type(words[1])
    values = wanted.data.reshape(-1, wanted.data.shape[-1])[:, :width]
    if given is None:
        data = np.full(wanted.data.nbytes, _UNWRITTEN, np.uint8)
        data = data.view(values.dtype).reshape(wanted.data.shape)
    else:
        data = given.data
    output = type(wanted)(**{**vars(wanted), "data": data, "output": True})
    return output, Expectation(values, tolerance, in_ulp)


def _argument(words: list[str]) -> Given:
    def after(key: str) -> str:
        return words[words.index(key) + 1].upper()

    match words:
        case ["buffer", kind, "NULL"]:
            # A null pointer of this size is also how piglit asks for local memory.
            dtype, width, length = _type(kind)
            return Local(max(8, dtype.itemsize * width * length))
        case ["buffer", kind, "repeat", *numbers]:
            _, width, length = _type(kind)
            return Buffer(_array(kind, (numbers * width * length)[: width * length], length))
        case ["buffer", kind, *numbers]:
            return Buffer(_array(kind, numbers, _type(kind)[2]))
        case ["image", kind, *_]:
            height, width = int(after("image_height")), int(after("image_width"))
            data = _array(kind, words[2 : words.index("image_type")], height * width)
            order, channel_type = after("image_channel_order"), after("image_channel_data_type")
            return ImageArgument(data.reshape(height, width, -1), False, order, channel_type)
        case ["sampler", *_]:
            normalized = after("normalized_coords") == "1"
            return Sampler(normalized, after("addressing_mode"), after("filter_mode") == "LINEAR")
    return _array(words[0], words[1:], 1)


def _type(kind: str) -> tuple[np.dtype, int, int]:
    """The scalar type, vector width and length in `float4[8]`."""
    name, width, length = re.fullmatch(r"([a-z]+)(\d*)(?:\[(\d+)\])?", kind).groups()
    return np.dtype(_TYPES[name]), int(width or 1), int(length or 1)


def _array(kind: str, words: list[str], length: int) -> np.ndarray:
    dtype, width, _ = _type(kind)
    if dtype.kind == "f":
        wide = np.array([float.fromhex(w) if "x" in w.lower() else float(w) for w in words])
    else:
        wide = np.array([int(word, 0) % 2**64 for word in words], np.uint64)
    padded = np.zeros((length, 4 if width == 3 else width), dtype)
    with np.errstate(over="ignore"):
        padded[:, :width] = wide.astype(dtype).reshape(length, width)
    return padded
