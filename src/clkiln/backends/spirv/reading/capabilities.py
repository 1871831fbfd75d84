"""What a module asks of a target, by the names and numbers of SPIR-V's capabilities."""

import re

from clkiln.backends.spirv import module, tools
from clkiln.compiler import extensions
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.errors import Unsupported
from clkiln.compiler.extensions import FLOAT_ATOMICS, HALF, MORE_SUB_GROUPS, SUB_GROUPS
from clkiln.compiler.formats import spirv
from clkiln.compiler.formats.spirv import Capability, Op
from clkiln.compiler.work import Work

# These need nothing that a GPU could lack. Some are only hints.
_EVERYWHERE = {
    "Addresses": 4,
    "Linkage": 5,
    "Kernel": 6,
    "Vector16": 7,
    "Float16Buffer": 8,
    "Float16": 9,
    "Float64": 10,
    "Int64": 11,
    "Int64Atomics": 12,
    "Groups": 18,
    "Int16": 22,
    "GenericPointer": 38,
    "Int8": 39,
    "SubgroupDispatch": 58,
    "UniformDecoration": 71,
    "DenormPreserve": 4464,
    "SignedZeroInfNanPreserve": 4466,
    "RoundingModeRTE": 4467,
    "ExpectAssumeKHR": 5629,
    "FPFastMathModeINTEL": 5837,
    "ArbitraryPrecisionIntegersINTEL": Capability.INTEL_ANY_WIDTH,
    "UnstructuredLoopControlsINTEL": 5886,
    "MemoryAccessAliasingINTEL": 5910,
    "DotProductInputAll": 6016,
    "DotProductInput4x8Bit": 6017,
    "DotProductInput4x8BitPacked": 6018,
    "LongCompositesINTEL": 6089,
    "OptNoneINTEL": 6094,
    "DebugInfoModuleINTEL": 6114,
    "CacheControlsINTEL": 6441,
}
_LITERAL_SAMPLER, _SAMPLED_1D, _IMAGE_1D, _SAMPLED_BUFFER, _IMAGE_BUFFER = 20, 43, 44, 46, 47
_OF_IMAGES = (
    *(Capability.IMAGE_BASIC, Capability.IMAGE_READ_WRITE, _LITERAL_SAMPLER),
    *(_SAMPLED_1D, _IMAGE_1D, _SAMPLED_BUFFER, _IMAGE_BUFFER),
)
_OF_SUB_GROUPS = {SUB_GROUPS, *MORE_SUB_GROUPS}
_BY_RECIPES = Capability.INTEL_SHUFFLE, Capability.INTEL_BUFFER_BLOCKS, Capability.MORE_COLLECTIVES
_NEEDS: dict[int, str] = {
    **module.EXTENSIONS,
    **dict.fromkeys(_OF_IMAGES, "__opencl_c_images"),
    **dict.fromkeys((Capability.NON_UNIFORM, *_BY_RECIPES), SUB_GROUPS),
}
_HOLDERS = Op.TYPE_VECTOR, Op.TYPE_ARRAY, Op.TYPE_STRUCT
_NAME = re.compile(rb"OpCapability (\w+)")


def requested(data: bytes) -> tuple[str, ...]:
    """The extensions whose builtins a module may call, as if it had their pragmas."""
    if not data.startswith(spirv.MAGIC):  # assembly is not worth a second reader
        return extensions.EVERYWHERE
    try:
        found = {_NEEDS.get(one, "") for one in module.summarise(data).capabilities}
        found |= module.sub_group_extensions(data)
        body = list(spirv.instructions(data))
        if _has_halves(body):
            found.add(HALF)
            if any(Op.ATOMIC_LOAD <= opcode <= Op.ATOMIC_EXCHANGE for opcode, _ in body):
                found.add(FLOAT_ATOMICS)
    except IndexError:  # the validator will say what is wrong
        return ()
    if found & _OF_SUB_GROUPS:  # their capabilities and their extensions do not match up
        found |= _OF_SUB_GROUPS
    return tuple(name for name in extensions.EVERYWHERE if name in found)


def _has_halves(body: list[spirv.Instruction]) -> bool:
    """Producers state no more than Float16Buffer even where they compute with halves."""
    half = next((words[0] for op, words in body if op == Op.TYPE_FLOAT and words[1] == 16), None)
    return any(
        half in (words[1:] if opcode in _HOLDERS else words[:1])
        for opcode, words in body
        if opcode in (*_HOLDERS, Op.EXT_INST) or opcode >= Op.CONSTANT
    )


def check(work: Work, data: bytes, file: str, lanes: int) -> None:
    """`lanes` is the size of the target's sub-groups."""

    def refusal(message: str) -> Unsupported:
        return Unsupported(Diagnostic("error", message, file))

    if module.summarise(data).address_bits != 64:
        raise refusal("the module has 32-bit addresses (Physical32), and this GPU's have 64")
    body, offered = list(spirv.instructions(data)), extensions.offered(work.target.profile)
    lacking = [
        (opcode, operands)
        for opcode, operands in body
        if opcode == Op.CAPABILITY and operands[0] not in _EVERYWHERE.values()
        if _NEEDS.get(operands[0]) not in offered
    ]
    if lacking:
        names = b", ".join(_NAME.findall(tools.disassemble(work, spirv.encode(data, lacking))))
        what = "capabilities" if len(lacking) > 1 else "capability"
        raise refusal(f"the module needs the {what} {names.decode()}, which this GPU lacks")
    kernels = {words[1]: spirv.string(words[2:]) for op, words in body if op == Op.ENTRY_POINT}
    for kernel, mode, *values in (words for op, words in body if op == Op.EXECUTION_MODE):
        if mode == spirv.SUB_GROUP_SIZE and values != [lanes]:
            needs = f"the kernel {kernels[kernel]} needs sub-groups of {values[0]}"
            raise refusal(f"{needs}, and this GPU's have {lanes} work-items")
        if mode in (spirv.INITIALISER, spirv.FINALISER):
            raise refusal(f"no driver runs the Initializer or Finalizer {kernels[kernel]}")
