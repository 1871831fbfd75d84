"""A password search with hashcat's brute-force kernels, whose answer is known."""

import hashlib
import struct

import numpy as np

from conformance.launch import Buffer, Launch

_MD5_START = (0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476)
_SHA256_START = (
    *(0x6A09E667, 0xBB67AE85, 0x3C6EF372, 0xA54FF53A),
    *(0x510E527F, 0x9B05688C, 0x1F83D9AB, 0x5BE0CD19),
)
# The hash, its byte order and its initial state, which the optimised kernels do not add back.
_MODES = {
    "m00000": ("md5", "<", _MD5_START),
    "m00100": ("sha1", ">", (*_MD5_START, 0xC3D2E1F0)),
    "m01400": ("sha256", ">", _SHA256_START),
}


def search(program: str, items: int, loops: int) -> tuple[Launch, list[int]]:
    """A launch over `items * loops` passwords for an `a3` program, and its one output.

    A password is two words: the loop's index, then the work-item's.
    """
    mode, optimized = program[:6], program.endswith("optimized")
    algorithm, order, start = _MODES[mode]
    item, loop = items * 2 // 3, loops // 3
    digest = hashlib.new(algorithm, struct.pack(f"{order}2I", loop, item)).digest()
    words = np.frombuffer(digest, f"{order}u4").astype(np.uint32)

    passwords = np.zeros((items, 65), np.uint32)
    passwords[:, 1] = np.arange(items)
    passwords[:, 64] = 8
    if optimized:  # the host pads the block
        words -= np.array(start, np.uint32)
        passwords[:, 2] = struct.unpack(f"{order}I", b"\x80\0\0\0")[0]
        passwords[:, 14 if order == "<" else 15] = 64
    parameters = struct.pack("<24x2I16x2Q", loops, 1, 0, items)

    arguments = [Buffer(np.zeros(256, np.uint32))] * 25
    arguments[0] = Buffer(passwords)
    arguments[3] = Buffer(np.arange(loops, dtype=np.uint32))
    arguments[14] = Buffer(np.zeros(8, np.uint32), output=True)
    arguments[15] = Buffer(words)
    arguments[24] = Buffer(np.frombuffer(parameters, np.uint8))
    kernel = f"{mode}_s04" if optimized else f"{mode}_sxx"
    return Launch(kernel, (items,), (64,), arguments), [item, 0, loop, 0, 0, 0, 0, 0]
