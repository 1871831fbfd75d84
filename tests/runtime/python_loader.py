"""What c_loader.c does, with the Python loader.

Without arguments it serves: each line of input is an environment and arguments, for a forked child.
A driver reads its environment once, and this spares each test the import of PyOpenCL.
"""

import json
import os
import signal
import sys
import traceback

import numpy as np
import pyopencl as cl

from clkiln import Error
from clkiln.bundle.model import Scope
from clkiln.bundle.reader import Bundle
from clkiln.runtime import driver
from clkiln.runtime.loader import LoadSettings, load_program
from tests.fake_driver.script import LIVE_OBJECTS


def result(context, program, device, kernel):
    if kernel is None:
        binary = driver.binary(program.int_ptr, driver.Device(device.int_ptr))
        return binary.decode(errors="replace") or None
    queue, out = cl.CommandQueue(context, device), np.full(1, -1, np.int32)
    buffer = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, out.nbytes)
    cl.Kernel(program, kernel)(queue, (1,), None, buffer)
    cl.enqueue_copy(queue, out, buffer)
    return int(out[0])


def attempt(context, path, given, requests):
    def give_key(key_id):
        requests.append(key_id)
        text = given["key_by_id"]
        return text[32:].encode() if text.startswith(key_id.hex()) else None

    key, public_key = (given[n].encode() if n in given else None for n in ("key", "public_key"))
    settings = LoadSettings(
        options=given.get("options", ""),
        key=give_key if "key_by_id" in given else key,
        public_key=public_key,
        compile="no_compile" not in given,
        cache="no_cache" not in given and given.get("cache", True),
        values={name: text for name, text in given.items() if name[0].isupper()},
    )
    devices = [context.devices[int(given["device"])]] if "device" in given else context.devices
    try:
        with Bundle.open(path, max_image_size=int(given.get("max_image_size", 64 << 20))) as bundle:
            chosen = bundle.program(given.get("program"), given.get("variant"))
            program, choices = load_program(context, chosen, settings, devices)
    except Error as error:
        return {"error": type(error).__name__, "text": str(error), "choices": []}
    lines, rows = [], []
    for device, choice in zip(devices, choices, strict=True):
        target = choice.taken.image.target
        lines.append(f"'{choice.device}' takes {target}")
        lines += (f"  {each.stored.image.target}: {each.reason}" for each in choice.passed_over)
        outcome = result(context, program, device, given.get("run"))
        rows.append([target, choice.compiled, choice.cached, outcome])
    return {"error": "", "text": "\n".join(lines), "choices": rows}


def main(path, *arguments):
    context, requests = cl.Context(cl.get_platforms()[0].get_devices()), []
    outcome = attempt(context, path, dict(each.split("=", 1) for each in arguments), requests)
    live = driver.Device(context.devices[0].int_ptr).number(LIVE_OBJECTS, Scope.PLATFORM) or 0
    print(json.dumps(outcome | {"key_requests": len(requests), "live_objects": live}), flush=True)


def serve():
    for line in sys.stdin:
        environment, arguments = json.loads(line)
        if (child := os.fork()) == 0:
            try:
                os.environ.clear()
                os.environ.update(environment)
                main(*arguments)
                os._exit(0)
            finally:
                traceback.print_exc()
                os._exit(1)
        if status := os.waitpid(child, 0)[1]:
            print(json.dumps({"crashed": status}), flush=True)


if __name__ == "__main__":
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # as in C, so that a test can kill it mid-write
    main(*sys.argv[1:]) if sys.argv[1:] else serve()
