"""What kernel attributes tell the code generator."""

from clkiln.compiler.ir import llvm
from clkiln.compiler.ir.builder import Builder
from clkiln.compiler.ir.llvm import Value
from clkiln.compiler.ir.module import Module


def _size(module: Module, kernel: Value, attribute: str) -> str:
    return ",".join(map(str, module.metadata(kernel, attribute)))


def apply(module: Module) -> None:
    for kernel in module.kernels:
        if size := _size(module, kernel, "reqd_work_group_size"):
            llvm.AddTargetDependentFunctionAttr(kernel, b"nvvm.reqntid", size.encode())


def make_room_for(module: Module, groups: int) -> None:
    """Left alone, ptxas goes without registers for the sake of groups that may never come."""
    for kernel in module.kernels:
        llvm.AddTargetDependentFunctionAttr(kernel, b"nvvm.minctasm", str(groups).encode())


def fold_required_sizes(module: Module) -> None:
    """LLVM takes a required work-group size only as an upper bound."""
    for dimension, axis in enumerate("xyz"):
        register = module.function(f"llvm.nvvm.read.ptx.sreg.ntid.{axis}")
        for read in register.users if register else ():
            kernel = read.function
            if kernel.is_kernel and (size := module.metadata(kernel, "reqd_work_group_size")):
                Builder(read).replace(module.int32(int(size[dimension])))
