"""How a function of LLVM's C API is declared, and bound with ctypes."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

# One argument in Python, and a pointer and a length in C.
TEXT = (ctypes.c_char_p, ctypes.c_size_t)
LIST = (ctypes.c_void_p, ctypes.c_size_t)


class Ref(ctypes.c_void_p):
    """Any LLVM object. A null one is false."""

    def __hash__(self) -> int:
        return hash(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ref) and self.value == other.value


@dataclass(frozen=True)
class Prototype:
    result: Any
    parameters: Sequence[Any]

    def __call__(self, *arguments: object) -> Any:
        raise RuntimeError("this process has no LLVM with that function")

    def bind(self, function: Any) -> Callable[..., Any]:
        gives_text = self.result is TEXT  # its length comes through one more parameter
        types: list[Any] = []
        for kind in self.parameters:
            types += kind if kind in (TEXT, LIST) else [kind]
        function.argtypes = [*types, ctypes.c_void_p] if gives_text else types
        function.restype = ctypes.c_void_p if gives_text else self.result

        def with_lengths(*arguments: Any) -> Any:
            passed = []
            for kind, argument in zip(self.parameters, arguments, strict=True):
                passed.append((Ref * len(argument))(*argument) if kind is LIST else argument)
                if kind in (TEXT, LIST):
                    passed.append(len(argument))
            return function(*passed)

        def with_text(*arguments: Any) -> bytes:
            length = ctypes.c_size_t()
            start = function(*arguments, ctypes.byref(length))
            return ctypes.string_at(start, length.value) if start else b""

        if gives_text:
            return with_text
        return with_lengths if len(types) > len(self.parameters) else function


def action(*parameters: object) -> Callable[..., None]:
    return Prototype(None, parameters)


def number(*parameters: object, result: object = ctypes.c_int) -> Callable[..., int]:
    return Prototype(result, parameters)


def text(*parameters: object, sized: bool = False) -> Callable[..., bytes]:
    return Prototype(TEXT if sized else ctypes.c_char_p, parameters)
