"""Takes names and debug data out of a SPIR-V module, and leaves what drivers depend on.

`spirv-opt --strip-debug` takes too much. Without OpSource a driver offers only OpenCL C 1.2's
builtins, and Intel's GPU compiler silently drops a pointer to a variable that has no name. PoCL
takes every nameless `local` variable for the first kernel's.
"""

from collections.abc import Mapping, Sequence

from clkiln.compiler.formats import spirv
from clkiln.compiler.formats.spirv import Op

_FOR_PEOPLE = {Op.SOURCE_CONTINUED, Op.MEMBER_NAME, Op.LINE, Op.NO_LINE, Op.MODULE_PROCESSED}
# The sections that a module begins with. The names come last.
_UP_TO_NAMES = {
    *(Op.CAPABILITY, Op.EXTENSION, Op.EXT_INST_IMPORT, Op.MEMORY_MODEL),
    *(Op.ENTRY_POINT, Op.EXECUTION_MODE, Op.EXECUTION_MODE_ID),
    *(Op.STRING, Op.SOURCE_EXTENSION, Op.SOURCE, Op.SOURCE_CONTINUED, Op.NAME, Op.MEMBER_NAME),
}
_DATA_CLASSES = (spirv.CONSTANT_STORAGE, spirv.GLOBAL_STORAGE, spirv.LOCAL_STORAGE)
_ARGUMENT_TYPES = "kernel_arg_type"
_BUILTIN_TYPE = "struct.ndrange_t"


def strip(module: bytes, *, keep_arguments: bool = False) -> bytes:
    """`keep_arguments` leaves what clGetKernelArgInfo answers with."""
    body = list(spirv.instructions(with_lines_only(module)))
    parameters = _kernel_parameters(body) if keep_arguments else set()
    kept = []
    for opcode, operands in body:
        if opcode == Op.NAME:
            is_wanted = operands[0] in parameters
            is_wanted |= spirv.string(operands[1:]) == _BUILTIN_TYPE
        elif opcode == Op.STRING:
            is_wanted = keep_arguments and spirv.string(operands[1:]).startswith(_ARGUMENT_TYPES)
        else:
            is_wanted = opcode not in _FOR_PEOPLE
        if is_wanted:
            kept.append((opcode, operands[:2] if opcode == Op.SOURCE else operands))
    return name_variables(spirv.encode(module, kept))


def _kernel_parameters(body: Sequence[tuple[int, Sequence[int]]]) -> set[int]:
    """By name, since an entry point may only wrap the function that has the kernel's code."""
    kernels = {operands[1] for opcode, operands in body if opcode == Op.ENTRY_POINT}
    names = {words[0]: spirv.string(words[1:]) for opcode, words in body if opcode == Op.NAME}
    function, owners = 0, {}
    for opcode, operands in body:
        if opcode == Op.FUNCTION:
            function = operands[1]
        elif opcode == Op.FUNCTION_PARAMETER:
            owners[operands[1]] = function
    public = {names.get(one) for one, owner in owners.items() if owner in kernels}
    return {one for one in owners if names.get(one) in public}


def with_lines_only(module: bytes) -> bytes:
    """Drops the debug instructions for scopes, types and variables. OpLine stays."""
    debug_sets, kept = set(), []
    for opcode, operands in spirv.instructions(module):
        name = spirv.string(operands[1:]) if opcode == Op.EXT_INST_IMPORT else ""
        if "DebugInfo" in name or name.startswith(("NonSemantic.", "SPIRV.debug")):
            debug_sets.add(operands[0])
        elif opcode != Op.EXT_INST or operands[2] not in debug_sets:
            kept.append((opcode, operands))
    return spirv.encode(module, kept)


def name_variables(module: bytes) -> bytes:
    """Numbers the variables that have no name, but for the private ones."""
    named, variables = set(), []
    for opcode, operands in spirv.instructions(module):
        if opcode == Op.FUNCTION:
            break
        if opcode == Op.NAME and spirv.string(operands[1:]):
            named.add(operands[0])
        elif opcode == Op.VARIABLE and operands[2] in _DATA_CLASSES:
            variables.append(operands[1])
    nameless = (found for found in variables if found not in named)
    return with_names(module, {one: f"gVar.{number}" for number, one in enumerate(nameless)})


def with_names(module: bytes, names: Mapping[int, str]) -> bytes:
    body = [
        (op, own) for op, own in spirv.instructions(module) if op != Op.NAME or own[0] not in names
    ]
    end = next(index for index, (opcode, _) in enumerate(body) if opcode not in _UP_TO_NAMES)
    body[end:end] = [(Op.NAME, [one, *spirv.string_words(names[one].encode())]) for one in names]
    return spirv.encode(module, body)
