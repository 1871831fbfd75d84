"""A job's modules as IR for its target. From there on they are linked files like any other."""

from clkiln.backends.spirv import module, modules, quirks
from clkiln.backends.spirv.reading import capabilities, habits, joining, layouts, loops, recipes
from clkiln.backends.spirv.reading.frame import Frame
from clkiln.compiler import clang, extensions
from clkiln.compiler.diagnostics import Diagnostic
from clkiln.compiler.errors import BuildError, Unsupported
from clkiln.compiler.frontend import BITCODE
from clkiln.compiler.job import Link
from clkiln.compiler.options import Options, for_file
from clkiln.compiler.translation import Language, compile_source
from clkiln.compiler.work import Work

_UNIFORM = "-cl-uniform-work-group-size"
_HALVES = b"#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
_START = b'#line 1 "frame"\n'


def links(work: Work, options: Options, lanes: int, has_narrow_pointers: bool) -> list[Link]:
    given = modules.of_job(work)
    files = [*work.job.inputs.items(), *((link.stage, link.data) for link in work.job.links)]
    others = [data for stage, data in files if stage not in modules.STAGES]
    for link in given:
        if has_narrow_pointers and link.stage == modules.SPV:
            layouts.refuse_shared_pointers(link, others)
    return [
        link._replace(stage=BITCODE, data=_for_target(work, link, options, lanes, len(given) > 1))
        if link.stage == modules.SPV
        else link
        for link in given
    ]


def _for_target(work: Work, link: Link, options: Options, lanes: int, is_linked: bool) -> bytes:
    capabilities.check(work, link.data, link.name, lanes)
    profile, summary = work.target.profile, module.summarise(link.data)
    is_linked |= link.name != work.job.name
    data, merges = loops.with_merges_named(quirks.with_operands_hidden(link.data))
    ir, in_objects = modules.translated(work, data, link.name), summary.has_image_objects
    ir, frame = work.with_llvm(habits.framed, ir, profile.llvm, is_linked, merges, in_objects)
    options = for_file(options, link.name)
    switches = set(options.switches)
    stated = clang.language_version(profile, options) if options.standard else 0
    if 0 < (stated or summary.opencl_c_version) < 200:
        switches.add(_UNIFORM)
    own = Options(
        standard="CL3.0",
        optimisation=options.optimisation,
        warnings=("-w",),
        switches=tuple(sorted(switches)),
        pragmas=work.options.pragmas,
    )
    # SYCL takes FP_ILOGBNAN from the host's C library, and OpenCL C from clang's header.
    of_nan = f"#define {recipes.ILOGB_OF_NAN} {'INT_MIN' if summary.is_sycl else 'INT_MAX'}\n"
    text = _HALVES * (extensions.HALF in own.pragmas) + of_nan.encode() + _START + frame.text
    try:
        outer = compile_source(work, text, Language(profile, own))
    except BuildError as error:
        raise _lacking(error, frame, link.name) from None
    return work.with_llvm(joining.joined, ir, outer, frame.names, summary.unfused_kernels)


def _lacking(error: BuildError, frame: Frame, file: str) -> BuildError:
    reasons = {one.line: one.message for one in error.diagnostics if one.severity == "error"}
    if not all(0 < line <= len(frame.subjects) for line in reasons):
        return error
    return Unsupported(
        *(
            Diagnostic("error", f"this GPU cannot take {frame.subjects[line - 1]}: {reason}", file)
            for line, reason in reasons.items()
        )
    )
