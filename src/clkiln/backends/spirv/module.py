"""What a SPIR-V module declares."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass, field

from clkiln.bundle.model import Form
from clkiln.compiler import late
from clkiln.compiler.extensions import EXTENDED_TYPES, SUB_GROUPS
from clkiln.compiler.formats import spirv
from clkiln.compiler.formats.spirv import Capability, Op
from clkiln.compiler.ir import builtins

_BUILTIN_VARIABLE = "__spirv_BuiltIn"
_OF_GROUPS = {
    Op.CONTROL_BARRIER,
    *range(Op.GROUP_ASYNC_COPY, Op.GROUP_SIGNED_MAX + 1),
    *range(Op.NON_UNIFORM_BALLOT, Op.NON_UNIFORM_SHUFFLE_XOR + 1),
    *range(Op.INTEL_SHUFFLE, Op.INTEL_BLOCK_WRITE + 1),
}

# What in clang's IR gives a module a capability, for `frontend.unsupported`.
USES: dict[int, str] = {
    Capability.FLOAT16: r"\bhalf\b",
    Capability.FLOAT64: r"\bdouble\b",
    Capability.INT64_ATOMICS: builtins.use("atom.*[lm]"),
    Capability.IMAGE_BASIC: "ocl_image",
    Capability.IMAGE_READ_WRITE: r"ocl_image\w*_rw",
    Capability.PIPES: r"@__\w*pipe|reserve_id",
    Capability.GROUPS: builtins.use("(work|sub)_group_(?!barrier)"),
    Capability.DEVICE_ENQUEUE: "enqueue_|clk_?event|ndrange_|default_queue|user_event",
    Capability.GENERIC_POINTER: r"addrspace\(4\)",
}
EXTENSIONS: dict[int, str] = {
    Capability.FLOAT16: "cl_khr_fp16",
    Capability.FLOAT64: "cl_khr_fp64",
    Capability.INT64_ATOMICS: "cl_khr_int64_base_atomics",
    Capability.IMAGE_MIPMAP: "cl_khr_mipmap_image",
    Capability.NON_UNIFORM_VOTE: "cl_khr_subgroup_non_uniform_vote",
    Capability.NON_UNIFORM_ARITHMETIC: "cl_khr_subgroup_non_uniform_arithmetic",
    Capability.NON_UNIFORM_BALLOT: "cl_khr_subgroup_ballot",
    Capability.NON_UNIFORM_SHUFFLE: "cl_khr_subgroup_shuffle",
    Capability.NON_UNIFORM_SHUFFLE_RELATIVE: "cl_khr_subgroup_shuffle_relative",
    Capability.NON_UNIFORM_CLUSTERED: "cl_khr_subgroup_clustered_reduce",
    Capability.NON_UNIFORM_ROTATE: "cl_khr_subgroup_rotate",
    Capability.INTEL_SHUFFLE: "cl_intel_subgroups",
    Capability.INTEL_BUFFER_BLOCKS: "cl_intel_subgroups",
    Capability.INTEL_IMAGE_BLOCKS: "cl_intel_subgroups",
    Capability.INTEL_MEDIA_BLOCKS: "cl_intel_media_block_io",
    Capability.INTEL_BFLOAT16: "cl_intel_bfloat16_conversions",
    Capability.INTEL_SPLIT_BARRIER: "cl_intel_split_work_group_barrier",
    Capability.ATOMIC_FLOAT16_MIN_MAX: "cl_ext_float_atomics",
    Capability.ATOMIC_FLOAT32_MIN_MAX: "cl_ext_float_atomics",
    Capability.ATOMIC_FLOAT64_MIN_MAX: "cl_ext_float_atomics",
    Capability.ATOMIC_FLOAT32_ADD: "cl_ext_float_atomics",
    Capability.ATOMIC_FLOAT64_ADD: "cl_ext_float_atomics",
    Capability.ATOMIC_FLOAT16_ADD: "cl_ext_float_atomics",
    Capability.DOT_PRODUCT: "cl_khr_integer_dot_product",
    Capability.BIT_INSTRUCTIONS: "cl_khr_extended_bit_ops",
}


@dataclass
class Summary:
    version: str
    capabilities: set[int]
    kernels: list[str]
    imports: list[str]  # symbols that the module uses and does not define
    address_bits: int = 64
    language_version: int = 0  # 102000 for OpenCL C 1.2
    opencl_c_version: int = 0  # 120 for the same, and 0 for any other language
    unfused_kernels: list[str] = field(default_factory=list)  # those with ContractionOff
    for_opencl: bool = False
    is_sycl: bool = False
    has_local_variables: bool = False
    has_global_variables: bool = False
    has_image_objects: bool = False  # structs that hold an image or a sampler


def summarise(module: bytes) -> Summary:
    summary = Summary(f"{module[6]}.{module[5]}", set(), [], [])
    kernels, handles = {}, set()
    for opcode, operands in spirv.instructions(module):
        if opcode == Op.CAPABILITY:
            summary.capabilities.add(operands[0])
        elif opcode == Op.MEMORY_MODEL:
            summary.address_bits = 32 if operands[0] == spirv.PHYSICAL_32 else 64
            summary.for_opencl = operands[1] == spirv.OPENCL_MEMORY_MODEL
        elif opcode == Op.SOURCE:
            summary.language_version = operands[1]
            summary.is_sycl = operands[0] == spirv.OPENCL_CPP
            if operands[0] == spirv.OPENCL_C:
                summary.opencl_c_version = operands[1] // 100000 * 100 + operands[1] // 100 % 100
        elif opcode == Op.ENTRY_POINT:
            kernels[operands[1]] = spirv.string(operands[2:])
            summary.kernels.append(kernels[operands[1]])
        elif opcode == Op.EXECUTION_MODE and operands[1] == spirv.CONTRACTION_OFF:
            summary.unfused_kernels.append(kernels.get(operands[0], ""))
        elif opcode == Op.DECORATE and operands[1] == spirv.LINKAGE_ATTRIBUTES:
            name = spirv.string(operands[2:])
            if operands[-1] == spirv.IMPORT and not name.startswith(_BUILTIN_VARIABLE):
                summary.imports.append(name)
        elif opcode in (Op.TYPE_IMAGE, Op.TYPE_SAMPLER):
            handles.add(operands[0])
        elif opcode == Op.TYPE_STRUCT:
            summary.has_image_objects |= not handles.isdisjoint(operands[1:])
        elif opcode == Op.VARIABLE:
            summary.has_local_variables |= operands[2] == spirv.LOCAL_STORAGE
            summary.has_global_variables |= operands[2] == spirv.GLOBAL_STORAGE
        elif opcode == Op.FUNCTION:
            break
    return summary


def sub_group_extensions(module: bytes) -> set[str]:
    """The two that have no capability of their own."""
    found, scopes, extended_types = set(), set(), set()
    for opcode, operands in spirv.instructions(module):
        if opcode == Op.TYPE_VECTOR or (opcode == Op.TYPE_INT and operands[1] < 32):
            extended_types.add(operands[0])
        elif opcode == Op.CONSTANT and operands[2] == spirv.SUB_GROUP_SCOPE:
            scopes.add(operands[1])
        elif opcode == Op.DECORATE and operands[1] == spirv.BUILT_IN:
            if operands[2] in spirv.SUB_GROUP_BUILT_INS:
                found.add(SUB_GROUPS)
        elif opcode == Op.CONTROL_BARRIER and operands[0] in scopes:
            found.add(SUB_GROUPS)
        elif Op.GROUP_ALL <= opcode <= Op.GROUP_SIGNED_MAX and operands[2] in scopes:
            found.add(EXTENDED_TYPES if operands[0] in extended_types else SUB_GROUPS)
    return found


def late_places(module: bytes, count: int) -> late.Places:
    """The literals of the constants in the table's initialiser, which a driver can fold."""
    position, table, defined = 4 * spirv.HEADER_WORDS, None, {}
    for opcode, operands in spirv.instructions(module):
        if opcode == Op.DECORATE and operands[1] == spirv.LINKAGE_ATTRIBUTES:
            table = operands[0] if spirv.string(operands[2:]) == late.TABLE else table
        elif opcode in (Op.CONSTANT, Op.CONSTANT_COMPOSITE, Op.VARIABLE):
            defined[operands[1]] = position + 12, operands[2:]
        position += 4 * (1 + len(operands))
    if table is None:
        return late.in_a_row(None, count)
    _, (_, initialiser) = defined[table]
    return [[(defined[slot][0], Form.BYTES)] for slot in defined[initialiser][1]]


def involves_group(module: bytes) -> bool:
    """Whether it has a barrier, a collective or an asynchronous copy, or asks about sub-groups."""
    opcodes = {opcode for opcode, _ in spirv.instructions(module)}
    return bool(opcodes & _OF_GROUPS or sub_group_extensions(module))


def with_kernels(module: bytes, kernels: Collection[str]) -> bytes:
    """The other kernels stay, as functions."""
    others, body = set(), []
    for opcode, operands in spirv.instructions(module):
        if opcode == Op.ENTRY_POINT and spirv.string(operands[2:]) not in kernels:
            others.add(operands[1])
        elif opcode not in (Op.EXECUTION_MODE, Op.EXECUTION_MODE_ID) or operands[0] not in others:
            body.append((opcode, operands))
    return spirv.encode(module, body)


def with_whole_interfaces(module: bytes) -> bytes:
    """From 1.4 on, an entry point lists the variables that it uses. The translator misses some."""
    if module[5] < 4:
        return module
    body = list(spirv.instructions(module))
    declarations = itertools.takewhile(lambda instruction: instruction[0] != Op.FUNCTION, body)
    variables = [operands[1] for opcode, operands in declarations if opcode == Op.VARIABLE]
    for index, (opcode, operands) in enumerate(body):
        if opcode == Op.ENTRY_POINT:
            end_of_name = 3 + spirv.as_bytes(operands[2:]).index(0) // 4
            body[index] = opcode, [*operands[:end_of_name], *variables]
    return spirv.encode(module, body)
