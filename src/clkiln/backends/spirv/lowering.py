"""Optimises IR as far as the SPIR-V translator reliably follows, and mends what it gets wrong."""

from clkiln.backends.spirv import debug
from clkiln.compiler.ir import llvm, survey
from clkiln.compiler.ir.builder import Builder, integer
from clkiln.compiler.ir.llvm import Module, Value

# Full -O2 forms integers and vectors of odd sizes, which SPIR-V lacks. The driver optimises anyway.
_PIPELINE = "function(sroa,early-cse),cgscc(inline),function(sroa,early-cse,adce),globaldce"
_VECTOR_TYPE_KIND = 13


def optimise(data: bytes, level: int, for_debugger: bool) -> bytes:
    module = Module.parse(data)
    module.run_passes(_PIPELINE if level else "always-inline,globaldce")
    for function in module.functions:
        for instruction in function.instructions:
            if instruction.is_a("SelectInst"):
                _widen_condition(instruction)
    if for_debugger:
        debug.keep_variables(module)
    return module.bitcode()


def as_text(data: bytes) -> bytes:
    return Module.parse(data).text()


def as_bitcode(data: bytes) -> bytes:
    module = Module.parse(data)
    module.verify()
    return module.bitcode()


def local_memory(data: bytes) -> dict[str, int]:
    return survey.local_memory(Module.parse(data))


def _is_vector(value: Value) -> bool:
    return llvm.number("GetTypeKind", value.type) == _VECTOR_TYPE_KIND


def _widen_condition(select: Value) -> None:
    """Before SPIR-V 1.4, choosing between vectors takes a vector of conditions."""
    condition = select.operands[0]
    if not _is_vector(select) or _is_vector(condition):
        return
    lanes = llvm.number("GetVectorSize", select.type)
    index_type = llvm.get("Int32TypeInContext", llvm.get("GetTypeContext", select.type))
    builder = Builder(select)
    conditions = llvm.get("GetUndef", llvm.get("VectorType", condition.type, lanes))
    for lane in range(lanes):
        conditions = builder.build(
            "InsertElement", conditions, condition, integer(index_type, lane)
        )
    llvm.call("SetOperand", select, 0, conditions)
