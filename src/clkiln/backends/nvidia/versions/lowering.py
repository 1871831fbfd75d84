"""From the general kernels' IR to that of their versions. This runs in the LLVM child."""

from collections.abc import Sequence
from functools import partial

from clkiln.backends.nvidia import codegen
from clkiln.backends.nvidia.lowering import zero_unknown_to_ptxas
from clkiln.backends.nvidia.passes import (
    attributes,
    batching,
    bounds,
    division,
    loops,
    optimiser,
    packed,
    stack,
    sums,
    unswitching,
)
from clkiln.backends.nvidia.targets import NEWEST_PTX
from clkiln.backends.nvidia.versions import neighbours, threads
from clkiln.compiler.ir import passes
from clkiln.compiler.ir.language import unset
from clkiln.compiler.ir.module import Module
from clkiln.compiler.ir.passes import lowering, speed
from clkiln.compiler.ir.versions import floats, making
from clkiln.compiler.ir.versions.making import Made, VersionOrder
from clkiln.compiler.options import Options

_RARE_AND_EXACT = ("__internal_trig_reduction_slowpathd",)  # libdevice's, for huge angles

# These would bury a loop's count or a divisor. The general kernels' IR comes without them.
PUT_OFF = (
    "sums.keep_in_registers",
    "batching.batch_loads",
    "loops.keep_outer_loops",
    "optimiser.unroll_other_loops",
    "optimiser.mark_read_only_loads",
    "division.share_reciprocals",
)


def make(base: bytes, orders: Sequence[VersionOrder], capability: int, options: Options) -> Made:
    module = Module.parse(base)
    with passes.llvm_options(*codegen.llvm_options(options)):
        module.machine = codegen.machine(capability, NEWEST_PTX, options.optimisation)
        return making.make(module, orders, partial(_specialise, options), takes_shapes=True)


def _specialise(options: Options, module: Module, order: VersionOrder) -> None:
    """Unless items share threads, the offset stays: the driver also uses it to cut a launch up."""
    floats.refuse_flags(module, floats.REORDERS)
    level, has_pairs = options.optimisation, packed.has_half_vectors(module)
    operations: dict[str, floats.Operation] = {}
    pipeline = [
        lowering(floats.conceal, operations),
        *making.stating(order, _RARE_AND_EXACT),
        lowering(threads.detach_items, order).when(order.sharing),
        lowering(attributes.apply),
        speed(attributes.make_room_for, order.resident_groups).when(order.resident_groups),
        speed(attributes.fold_required_sizes),
        lowering(unset.fill_variables),
        lowering(optimiser.simplify, level, has_pairs),
        lowering(threads.share, order).when(order.sharing),
        lowering(optimiser.simplify, level, has_pairs).when(order.sharing),
        speed(optimiser.unroll_over_arrays),
        speed(unswitching.unswitch),
        speed(optimiser.unroll_known_loops),
        speed(neighbours.relate).when(order.sharing),
        speed(bounds.merge_checks),
        speed(stack.align),
        speed(sums.keep_in_registers),
        speed(batching.batch_loads, batching.FOR_FEW_THREADS).when(order.resident_groups == 1),
        speed(batching.batch_loads),
        speed(loops.keep_outer_loops),
        speed(optimiser.unroll_other_loops, has_pairs),
        speed(neighbours.relate),
        lowering(unset.settle),
        lowering(floats.reveal, operations, zero_unknown_to_ptxas),
        speed(optimiser.mark_read_only_loads),
        speed(division.share_reciprocals),
    ]
    passes.run(module, pipeline)
