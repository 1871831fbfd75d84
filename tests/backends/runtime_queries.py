"""Runs in a process that has a vendor's runtime."""

import pyopencl as cl

from conformance.runtimes import answers


def answers_for(gpu, binary):
    context, device = gpu.open()
    program = cl.Program(context, [device], [binary]).build()
    return answers.of_program(gpu, program)
