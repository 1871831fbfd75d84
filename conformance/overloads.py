"""Build every overload that clang declares for a target, with pointers in each address space."""

import functools
import random
import re
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import groupby, product
from pathlib import Path

import clkiln
from clkiln.backends.registry import CATALOGUE
from clkiln.compiler import clang
from clkiln.compiler.extensions import EVERYWHERE
from clkiln.compiler.options import Options
from clkiln.compiler.target import Profile

STANDARDS = ("CL1.2", "CL2.0", "CL3.0")

# What a back end or a target lacks, as docs/targets.md and docs/nvidia.md list it. Each pattern
# is searched for in a call's text.
_DEVICE_ENQUEUE = "clk_event_t|queue_t|ndrange_t"
LACKING: dict[str, tuple[str, ...]] = {
    "amd": (r"read_write \w+, sampler_t",),
    "intel": (
        r"ndrange_[23]D\(",
        r"read_write \w+, sampler_t",
        r"write_image\w+\(read_write \w+, int\d?, int, ",  # to a mipmap level
        r"block_write\w*\(read_only",
    ),
    "cpu": ("_depth_t", "reserve_id_t", _DEVICE_ENQUEUE),
    "spir": (
        r"^(?!void wait_group_events).* with ",  # generic pointers
        "read_write",
        "work_group_(?!barrier|copy|strided_copy)",
        "reserve_id_t",
        _DEVICE_ENQUEUE,
    ),
}

_CALLS_A_KERNEL, _CALLS_A_PROGRAM = 40, 600
_ATTRIBUTE = re.compile(r"__attribute__\(\([\w, ]+\)\)|\b(__)?restrict\b")
# A name follows a star or a type, where a qualifier is followed by the type.
_PARAMETER_NAME = re.compile(r"(\*|\b(?!(?:\w*_only|\w*_write|const|unsigned)\b)\w+\s)\s*\w+$")
_DECLARATION = re.compile(r"([\w\s*]*?)(\w+) *\(([^()]*)\)\s*$")
_SPACE = re.compile(r"\b(?:__)?(global|local|constant|private|generic)\b")
_FIXED = {
    "memory_order": "memory_order_relaxed",
    "memory_scope": "memory_scope_work_group",
    "cl_mem_fence_flags": "CLK_GLOBAL_MEM_FENCE",
    "sampler_t": "sampler",
    "event_t": "event",
    "clk_event_t": "create_user_event()",
    "queue_t": "get_default_queue()",
    "clk_profiling_info": "CLK_PROFILING_COMMAND_EXEC_TIME",
    "reserve_id_t": "reservation",
    "bool": "(bool)*global_",
}


@dataclass(frozen=True)
class Call:
    name: str
    result: str
    parameters: tuple[str, ...]
    spaces: tuple[str, ...]  # where each generic pointer points
    pragmas: tuple[str, ...] = ()

    def __str__(self) -> str:
        passed = f" with {', '.join(self.spaces)}" if self.spaces else ""
        return f"{self.result} {self.name}({', '.join(self.parameters)}){passed}"

    @property
    def image(self) -> str:
        return next((type_ for type_ in self.parameters if "image" in type_), "")

    def statement(self, slot: int) -> str:
        spaces = iter(self.spaces)
        arguments = [_argument(type_, n, spaces) for n, type_ in enumerate(self.parameters)]
        if self.name.startswith("sub_group_clustered"):
            arguments[-1] = "2"  # the size of a cluster is a constant
        call = f"{self.name}({', '.join(arguments)})"
        if self.result == "event_t":
            return f"event = {call};"
        if self.result == "void" or re.search(r"ndrange_t|clk_event_t|queue_t", self.result):
            return f"{call};"
        return f"*(global {self.result.replace('bool', 'int')} *)(out + {slot}) = {call};"


def _argument(type_: str, position: int, spaces: Iterator[str]) -> str:
    if "image" in type_:
        return "image"
    if "*" in type_ or "[" in type_:
        space = _space(type_) or next(spaces, "private")
        pointee = _SPACE.sub("", re.sub(r"\*|\[.*", "", type_))
        return "&event" if pointee.strip() == "event_t" else f"({space} {pointee} *){space}_"
    plain = type_.replace("const ", "")
    return _FIXED.get(plain) or f"*(global {plain} *)(global_ + {position})"


def _space(pointer: str) -> str:
    """Empty for a generic pointer."""
    named = _SPACE.search(pointer)
    return named[1] if named and named[1] != "generic" else ""


def declarations(
    profile: Profile, standard: str, pragmas: tuple[str, ...] = ()
) -> list[tuple[str, str, tuple[str, ...]]]:
    """The result, name and parameter types of each builtin in clang's full header."""
    options = Options(standard=standard, pragmas=pragmas)
    command = clang.language_command(profile, options, hides=True)
    command.remove("-fdeclare-opencl-builtins")
    header = subprocess.check_output(
        [*command, "-E", "-P", "-"], input=profile.prelude.decode(), text=True
    )
    found = []
    for text in re.sub(r"(?m)^#.*", "", header).split(";"):
        if "overloadable" in text:
            result, name, listed = _DECLARATION.search(_ATTRIBUTE.sub("", text)).groups()
            types = [" ".join(type_.split()) for type_ in listed.split(",")]
            types = [_PARAMETER_NAME.sub(r"\1", type_).strip() for type_ in types]
            parameters = tuple(type_ for type_ in types if type_ not in ("", "void"))
            found.append((" ".join(result.split()), name, parameters))
    return found


def _profile(target: str) -> Profile:
    named = CATALOGUE.target(target)
    return CATALOGUE.backend(named).configure(named, Options()).profile


def extension_calls(target: str, standard: str) -> list[Call]:
    """Those that only a pragma brings."""
    pragmas = tuple(name for name in EVERYWHERE if name in _profile(target).by_pragma)
    plain = {*calls(target, STANDARDS[0]), *calls(target, standard)}
    found = [call for call in calls(target, standard, pragmas) if call not in plain]
    return [replace(call, pragmas=pragmas) for call in found]


@functools.cache
def calls(target: str, standard: str, pragmas: tuple[str, ...] = ()) -> list[Call]:
    """Those that no earlier standard has: the rest compile to the same symbols."""
    declared = declarations(_profile(target), standard, pragmas)
    has_generic = any(name == "get_fence" for _, name, _ in declared)
    found = []
    for result, name, parameters in declared:
        generic = [type_ for type_ in parameters if re.search(r"[*[]", type_) and not _space(type_)]
        choices = map(_generic_spaces, generic if has_generic else ())
        found += [Call(name, result, parameters, spaces) for spaces in product(*choices)]
    first = set(calls(target, STANDARDS[0], pragmas)) if standard != STANDARDS[0] else set()
    return [call for call in dict.fromkeys(found) if call not in first or call.spaces]


def _generic_spaces(pointer: str) -> tuple[str, ...]:
    if "event_t" in pointer or "[" in pointer:
        return ("private",)
    return ("global", "local") if "atomic" in pointer else ("private", "global", "local")


def one_of_each_name(found: Sequence[Call], seed: int) -> list[Call]:
    """A sample. Conversions count as one name for each rounding and saturation."""
    chance = random.Random(seed)
    names: dict[str, list[Call]] = {}
    for call in found:
        names.setdefault(re.sub(r"(?<=convert_)[a-z]+|\d+", "", call.name), []).append(call)
    return [chance.choice(overloads) for overloads in names.values()]


def program(found: Sequence[Call]) -> tuple[str, dict[int, Call]]:
    """The source, and the call on each of its lines."""
    lines = ["#ifdef cl_khr_fp16", "#pragma OPENCL EXTENSION cl_khr_fp16 : enable", "#endif"]
    lines += [f"#pragma OPENCL EXTENSION {name} : enable" for name in found[0].pragmas]
    uses_pipes = any("reserve_id_t" in call.parameters for call in found)
    lines.append(f"#define RESERVATION {'reserve_id_t reservation;' if uses_pipes else ''}")
    placed = {}
    for image, group in groupby(sorted(found, key=lambda c: c.image), key=lambda c: c.image):
        members = list(group)
        for start in range(0, len(members), _CALLS_A_KERNEL):
            extra = f", {image} image, sampler_t sampler" if image else ""
            lines.append(
                f"kernel void k{len(lines)}(global long16 *out, global ulong *global_, "
                f"local long16 *local_, constant long16 *constant_{extra}) {{ "
                "long16 private_[2] = {*out, *out}; event_t event = 0; RESERVATION"
            )
            for slot, call in enumerate(members[start : start + _CALLS_A_KERNEL], 1):
                lines.append(call.statement(slot))
                placed[len(lines)] = call
            lines.append("*out = private_[0]; }")
    return "\n".join(lines), placed


def refusals(target: str, standard: str, found: Sequence[Call]) -> dict[Call, str]:
    """Why each call that does not build is refused. `no line` marks an error that has none."""
    refused: dict[Call, str] = {}
    while remaining := [call for call in found if call not in refused]:
        text, placed = program(remaining)
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "overloads.cl")
            source.write_text(text)
            try:
                options = [f"-cl-std={standard}", "-w"]
                clkiln.build(source, Path(folder, "out"), targets=target, options=options, jobs=1)
                break
            except clkiln.BuildError as error:
                errors = error.diagnostics
        if located := {placed[e.line]: e.message for e in errors if e.line in placed}:
            refused |= located
        elif len(remaining) == 1:
            refused[remaining[0]] = f"no line: {errors[0].message}"
        else:
            for half in (remaining[: len(remaining) // 2], remaining[len(remaining) // 2 :]):
                refused |= refusals(target, standard, half)
            break
    return refused


def lacking(target: str) -> tuple[str, ...]:
    (choice,) = CATALOGUE.choose([target], Options())
    return LACKING.get(target) or LACKING.get(choice.target.backend, ())


def split(target: str, found: Sequence[Call]) -> tuple[list[Call], list[Call]]:
    """The calls that the target offers, and those that are listed as lacking."""
    pattern = re.compile("|".join(lacking(target)) or "$^")
    offered = [call for call in found if not pattern.search(str(call))]
    return offered, [call for call in found if pattern.search(str(call))]


def faults(target: str, standard: str, found: Sequence[Call], jobs: int = 1) -> list[str]:
    """Each call that is refused and not listed, listed and not refused, or refused with no line.

    A build names only its first refusal, so one listed call of each name is tried, alone.
    """
    offered, listed = split(target, found)
    listed = one_of_each_name(listed, 0)
    parts = [offered[at : at + _CALLS_A_PROGRAM] for at in range(0, len(offered), _CALLS_A_PROGRAM)]
    parts += [[call] for call in listed]
    refused: dict[Call, str] = {}
    with ThreadPoolExecutor(jobs) as pool:
        for answer in pool.map(functools.partial(refusals, target, standard), parts):
            refused |= answer
    wrong = {call: "builds, though listed as lacking" for call in listed if call not in refused}
    for call, reason in refused.items():
        if reason.startswith("no line") or call not in listed:
            wrong[call] = reason
    return [f"{target}, {standard}: {call}: {reason}" for call, reason in wrong.items()]


def main() -> int:
    parser = ArgumentParser("python -m conformance.overloads", description=__doc__)
    parser.add_argument("-t", "--targets", default="gfx1100,sm_90,spirv,spir,intel-tgllp,cpu")
    parser.add_argument("-k", dest="only", default="", help="only signatures with this regex")
    parser.add_argument("-j", dest="jobs", type=int, default=1, help="builds at once")
    parser.add_argument("--sample", type=int, metavar="SEED", help="one overload of each name")
    parser.add_argument("--extensions", action="store_true", help="those that need a pragma")
    arguments = parser.parse_args()
    failed = False
    for target, standard in product(arguments.targets.split(","), STANDARDS):
        every = extension_calls if arguments.extensions else calls
        found = [call for call in every(target, standard) if re.search(arguments.only, str(call))]
        if arguments.sample is not None:
            found = one_of_each_name(found, arguments.sample)
        wrong = faults(target, standard, found, arguments.jobs)
        _, listed = split(target, found)
        counts = f"{len(found)} calls, {len(listed)} listed as lacking, {len(wrong)} faults"
        print(*wrong, f"{target}, {standard}: {counts}", sep="\n", flush=True)
        failed |= bool(wrong)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
