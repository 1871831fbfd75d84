"""Replaces builtins that the translator or a driver lacks by others that mean the same."""

import re

from clkiln.compiler.ir import llvm
from clkiln.compiler.ir.builder import Builder
from clkiln.compiler.ir.enums import TypeKind
from clkiln.compiler.ir.llvm import Module, Value

_MANGLED = re.compile(r"_Z(\d+)(.*)")
_ROUNDED_TO_INTEGER = re.compile(r"(convert_u?(?:char|short|int|long)\d*(?:_sat)?)_rt[ezpn]")
_INTEGER_PARAMETER = re.compile(r"(Dv\d+_)?[achstijlm]")
_BROADCAST = "sub_group_non_uniform_broadcast"
_INTEL_COLLECTIVE = re.compile(r"intel_(sub_group_(?:broadcast|reduce_\w+|scan_\w+))")


def substitute(module: Module) -> None:
    for function in module.functions:
        if function.is_declaration and (found := _MANGLED.fullmatch(function.name)):
            length = int(found[1])
            name, parameters = found[2][:length], found[2][length:]
            for call in function.users:
                if other := _synonym(name, parameters):
                    _redirect(module, call, f"_Z{len(other)}{other}{parameters}")
                elif name == _BROADCAST and not call.operands[1].is_a("ConstantInt"):
                    _shuffle(module, call, parameters)
    module.run_passes("strip-dead-prototypes")


def _synonym(name: str, parameters: str) -> str:
    # Between integers there is nothing to round, and Intel's compiler knows no such conversion.
    if (found := _ROUNDED_TO_INTEGER.fullmatch(name)) and _INTEGER_PARAMETER.fullmatch(parameters):
        return found[1]
    if found := _INTEL_COLLECTIVE.fullmatch(name):
        return found[1]
    return ""


def _redirect(module: Module, call: Value, name: str) -> None:
    builder, (*arguments, _) = Builder(call), call.operands
    builtin = module.declare(name, call.type, [argument.type for argument in arguments])
    builder.replace(builder.call(builtin, arguments))


def _shuffle(module: Module, broadcast: Value, parameters: str) -> None:
    """Before SPIR-V 1.5, a broadcast takes only a constant work-item. A shuffle takes no vector."""
    name = "_Z17sub_group_shuffle" + re.sub(r"Dv\d+_", "", parameters)
    if broadcast.type.kind != TypeKind.VECTOR:
        _redirect(module, broadcast, name)
        return
    builder, (vector, work_item, _) = Builder(broadcast), broadcast.operands
    for lane in map(module.int32, range(vector.type.lanes)):
        value = builder.build(llvm.BuildExtractElement, vector, lane)
        shuffle = module.declare(name, value.type, [value.type, work_item.type])
        shuffled = builder.call(shuffle, [value, work_item])
        vector = builder.build(llvm.BuildInsertElement, vector, shuffled, lane)
    builder.replace(vector)
