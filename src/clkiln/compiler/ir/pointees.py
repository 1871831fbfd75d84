"""Which numbers a kernel's pointers lead to, whatever their types are called.

A check of its launches needs that, since the bits alone do not tell a tiny float from an integer.
"""

import re
from collections.abc import Iterator

from clkiln.bundle.model import Kernel
from clkiln.compiler.ir import builtins, llvm
from clkiln.compiler.ir.constants import member_types
from clkiln.compiler.ir.enums import Opcode, TypeKind
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module

_REALS: dict[int, str] = {TypeKind.HALF: "half", TypeKind.FLOAT: "float", TypeKind.DOUBLE: "double"}
_OTHER = ""
_DERIVING = (Opcode.ELEMENT_ADDRESS, Opcode.BITCAST, Opcode.SPACE_CAST, Opcode.PHI, Opcode.SELECT)
_POINTER_TO_NUMBERS = re.compile(
    rf"({'|'.join(builtins.ELEMENTS.values())})(\d*| __attribute__\(\(ext_vector_type\(\d+\)\)\))\*"
)


def of_kernel(module: Module, kernel: Kernel) -> Iterator[str]:
    """For each argument, a type such as `float*`, or nothing. It follows no variable in memory."""
    function = module.function(kernel.name)
    spellings = dict(enumerate(module.metadata(function, "kernel_arg_base_type")))
    for index, parameter in enumerate(function.parameters):
        declared = _POINTER_TO_NUMBERS.fullmatch(str(spellings.get(index, "")))
        used = set(_accessed(parameter)) if kernel.arguments[index].kind == "pointer" else set()
        element = used.pop() if len(used) == 1 else _OTHER
        if declared and element in (_OTHER, declared[1]):
            element = declared[1] + "3" * ("3" in declared[2])  # whose fourth lane is padding
        yield element and f"{element}*"


def _accessed(pointer: Value) -> Iterator[str]:
    """The elements that are read or written through it. Where it escapes, they may be anything."""
    left, seen = [pointer], set[Value]()
    while left:
        if (pointer := left.pop()) in seen:
            continue
        seen.add(pointer)
        for user in pointer.users:
            if user.opcode in _DERIVING:
                left.append(user)
            elif user.opcode == Opcode.LOAD:
                yield from _elements(user.type)
            elif user.opcode == Opcode.STORE:
                yield from _elements(user.operands[0].type)
            elif builtins.called(user).name:
                yield from _of_builtin(user, pointer)
            elif user.opcode == Opcode.CALL and user.callee.is_a("Function"):
                passed = zip(user.callee.parameters, user.operands, strict=False)
                left += [parameter for parameter, operand in passed if operand == pointer]
            elif user.opcode != Opcode.ICMP:
                yield _OTHER


def _of_builtin(call: Value, pointer: Value) -> Iterator[str]:
    builtin = builtins.called(call)
    if re.match(r"v(load|store)a?_half", builtin.name):
        yield "half"
    elif builtin.name.startswith(("vload", "vstore")):
        yield from _elements(call.type if builtin.reads_from_second else call.operands[0].type)
    elif builtin.moves_bytes and pointer.is_a("GetElementPtrInst"):  # as a struct is assigned
        yield from _elements(llvm.GetGEPSourceElementType(pointer))
    else:
        yield _OTHER


def _elements(type_: Value) -> Iterator[str]:
    members = member_types(type_)
    if type_.kind == TypeKind.STRUCT and len(members) == 1:  # as a union is, with others unseen
        yield _OTHER
    elif members:
        for member in members:
            yield from _elements(member)
    else:
        yield _REALS.get(type_.scalar.kind, _OTHER)
