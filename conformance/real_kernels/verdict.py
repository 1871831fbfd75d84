"""Creates every kernel of a real program, and runs those that have a launch."""

import pyopencl as cl

from clkiln.bundle.reader import Bundle
from conformance.devices import open_queue
from conformance.folder import SOURCE, Folder
from conformance.isolation import Outcome
from conformance.launch import compare_builds, run_once
from conformance.real_kernels import darktable, hashcat


def check(folder: Folder, name: str, target: str, platform: str) -> Outcome:
    queue = open_queue(platform)
    program = folder.program(queue.context, name, target)
    kernels = _kernel_names(program)
    if target != SOURCE:
        with folder.bundle(name, target) as path, Bundle.open(path) as bundle:
            if (listed := {kernel.name for kernel in bundle.program().kernels}) != kernels:
                return Outcome("fail", f"the kernel table differs in {sorted(listed ^ kernels)}")

    project, _, stem = name.partition("/")
    notes, right, wrong = [], 0, 0
    if project == "hashcat" and "_a3-" in stem:
        launch, wanted = hashcat.search(stem, 256, 16)
        found = run_once(queue, program, launch)[0].tolist()
        right, wrong = found == wanted, found != wanted
        notes.append(f"{launch.kernel} found {found}, and should find {wanted}")
    elif launches := darktable.launches(256, 192).get(stem):
        online = folder.program(queue.context, name, SOURCE)
        if missing := _kernel_names(online) - kernels:
            return Outcome("fail", f"lacks the kernels {sorted(missing)}")
        errors = {each.kernel: compare_builds(queue, program, online, each) for each in launches}
        wrong = sum(error > darktable.TOLERANCE for error in errors.values())
        right = len(errors) - wrong
        notes += [f"{k} differs by {errors[k]:.1e}" for k in sorted(errors, key=errors.get)[::-1]]
    figures = {"created": len(kernels), "right": int(right), "wrong": int(wrong)}
    return Outcome("fail" if wrong else "pass", "; ".join(notes), figures)


def _kernel_names(program: cl.Program) -> set[str]:
    return {kernel.function_name for kernel in program.all_kernels()}
