"""Versions of a kernel for some launches. LLVM fuses nothing here that the source does not."""

from collections.abc import Sequence
from functools import partial

from clkiln.backends.amd import errata, lowering, modes
from clkiln.backends.amd.steps import IR
from clkiln.backends.amd.targets import PROCESSORS
from clkiln.compiler.ir import builtins, llvm, passes
from clkiln.compiler.ir.builder import Builder
from clkiln.compiler.ir.enums import FastMath, Opcode
from clkiln.compiler.ir.language import unset
from clkiln.compiler.ir.module import Module
from clkiln.compiler.ir.versions import floats, making
from clkiln.compiler.ir.versions.making import Made, VersionOrder
from clkiln.compiler.versions import WorkOn
from clkiln.compiler.work import Work

# Of the global offset among the hidden arguments, by the version of the code object.
_OFFSETS = {4: (0, 8, 16), 5: (40, 48, 56), 6: (40, 48, 56)}
_GROUP_SIZES = b"amdgpu-flat-work-group-size"


def make(work_on: WorkOn, work: Work, orders: Sequence[VersionOrder]) -> Made:
    processor = PROCESSORS[work.target.name]
    features, level = modes.features(processor, work.options), work.options.optimisation
    return work.with_llvm(_make, work.stage(IR), orders, processor.name, features, level)


def _make(
    ir: bytes, orders: Sequence[VersionOrder], name: str, features: list[str], level: int
) -> Made:
    module = Module.parse(ir)
    with passes.llvm_options(*errata.LLVM_OPTIONS):
        module.machine = lowering.machine(name, features, level)
        offsets = _OFFSETS[PROCESSORS[name].code_object_version]
        return making.make(module, orders, partial(_specialise, level, offsets))


def _specialise(level: int, offsets: Sequence[int], module: Module, order: VersionOrder) -> None:
    floats.refuse_flags(module, floats.REORDERS | FastMath.ALLOW_CONTRACT)
    operations: dict[str, floats.Operation] = {}
    pipeline = [
        passes.lowering(floats.conceal, operations),
        *making.stating(order),
        passes.speed(_state_group_size, order).when(order.group),
        passes.speed(_state_zero_offset, offsets).when(order.zero_offset),
        passes.lowering(unset.fill_variables),
        passes.speed.of_llvm(f"function(amdgpu-lower-kernel-attributes),default<O{level}>"),
        passes.lowering(unset.settle),
        passes.lowering(floats.reveal, operations, errata.unknown_zero),
    ]
    passes.run(module, pipeline)


def _state_group_size(module: Module, order: VersionOrder) -> None:
    x, y, z = order.group or (1, 1, 1)
    kernel, size = module.function(order.name), x * y * z
    if size > int(kernel.string_attribute(_GROUP_SIZES).rpartition(",")[2]):
        raise floats.NoVersion("its general kernel is compiled for smaller groups")
    llvm.AddTargetDependentFunctionAttr(kernel, _GROUP_SIZES, b"%d,%d" % (size, size))


def _state_zero_offset(module: Module, offsets: Sequence[int]) -> None:
    byte, wide = module.integer_type(8), module.integer_type(64)
    for start in builtins.calls(module, lambda one: one.name == "llvm.amdgcn.implicitarg.ptr"):
        addresses = [start] * (0 in offsets)
        for one in start.users:
            if one.opcode == Opcode.ELEMENT_ADDRESS and llvm.GetGEPSourceElementType(one) == byte:
                step = one.operands[1]
                addresses += [one] * (step.is_a("ConstantInt") and step.integer in offsets)
        for load in (one for address in addresses for one in address.users):
            if load.opcode == Opcode.LOAD and load.type == wide:
                Builder(load).replace(llvm.ConstNull(wide))
