import struct

import numpy as np
import pytest

from clkiln.bundle.model import Argument, Kernel
from clkiln.launch.arguments import Local, Sampler, parse_argument
from clkiln.launch.errors import LaunchError
from clkiln.launch.invocation import Invocation, bind


def value(type_name, size):
    return Argument("x", type_name, "value", "private", size=size)


def pointer(type_name, space="global"):
    return Argument("x", f"{type_name}*", "pointer", space)


SAMPLER = Argument("x", "sampler_t", "sampler", "private")


@pytest.mark.parametrize(
    ("text", "parameter", "expected"),
    [
        ("float:2", value("float", 4), struct.pack("f", 2)),
        ("-1.5f", value("float", 4), struct.pack("f", -1.5)),
        ("float:inf", value("real", 4), struct.pack("f", np.inf)),
        ("0xff", value("ulong", 8), struct.pack("Q", 255)),
        ("int3:1,2,3", value("int3", 16), struct.pack("4i", 1, 2, 3, 0)),
        ("int2:5", value("int2", 8), struct.pack("2i", 5, 5)),
        ("float4[16]", pointer("float4", "local"), Local(256)),
        ("sampler:repeat,linear,normalized", SAMPLER, Sampler(True, "repeat", True)),
    ],
)
def test_values(text, parameter, expected):
    assert parse_argument(text, parameter) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("int[3]", [0, 0, 0]),
        ("int[3]:1,2", [1, 2, 1]),
        ("int[]:4, 5", [4, 5]),
        ("int[2,2]:range", [[0, 1], [2, 3]]),
        ("int3[1]:range", [[0, 1, 2, 0]]),
    ],
)
def test_buffers(text, expected):
    assert parse_argument(text, pointer("int")).data.tolist() == expected


def test_a_file_arrives_in_the_order_and_byte_order_of_the_device(tmp_path):
    np.save(tmp_path / "x.npy", np.asfortranarray([[1, 2], [3, 4]], ">i4"))
    data = parse_argument(f"@{tmp_path}/x.npy", pointer("int")).data
    assert bytes(memoryview(data)) == struct.pack("4i", 1, 2, 3, 4)


@pytest.mark.parametrize(
    ("text", "parameter", "message"),
    [
        ("int:2", value("float", 4), "takes float, not int"),
        ("double[4]", pointer("float"), "takes float, not double"),
        ("int[4]", value("int", 4), "takes a value such as"),
        ("int:4", pointer("int"), "takes a buffer such as"),
        ("int:4", value("pair", 8), "takes 8 bytes, not 4"),
        ("1.5", value("int", 4), "where a whole number belongs"),
        ("256", value("uchar", 1), "cannot hold 256"),
        ("int[0]", pointer("int"), "cannot be empty"),
        ("int[1]:1,2", pointer("int"), "has room for 1"),
        ("int[999999999999,999999]", pointer("int"), "too large"),
        ("@gone.npy", pointer("int"), "No such file"),
        (f"@{__file__}", pointer("int"), "not a NumPy"),
        ("sampler:wrap", SAMPLER, "addressing mode"),
    ],
)
def test_a_wrong_argument_gets_the_signature(text, parameter, message):
    with pytest.raises(LaunchError, match=message) as raised:
        bind(Invocation("k", (4,), arguments=(text,)), [Kernel("k", (parameter,))])
    assert f"{parameter.type_name} x)" in str(raised.value)


def test_the_required_work_group_size_is_the_default_and_the_only_one():
    kernels = [Kernel("k", (), (4, 2, 1))]
    assert bind(Invocation("k", (8, 8)), kernels).local_size == (4, 2)
    with pytest.raises(LaunchError, match="requires a local size of 4,2,1"):
        bind(Invocation("k", (8, 8), (2, 2)), kernels)
