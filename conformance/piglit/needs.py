"""What a piglit file asks for that a target does not have."""

import re

from conformance.piglit.block import Block


def lacking(block: Block, name: str) -> str:
    """The first such thing, or nothing. A group lacks only what all its targets do."""
    # The `run` step imports this module on machines that lack the compiler's packages.
    from clkiln.backends.registry import CATALOGUE
    from clkiln.compiler.options import Options

    lacks = [_lacking(block, choice.target) for choice in CATALOGUE.choose([name], Options())]
    return lacks[0] if all(lacks) else ""


def _lacking(block: Block, target) -> str:
    if target.profile.read_by_driver:
        return ""
    needs = block.config.get("require_device_extensions", "").split()
    if block.config.get("need_image_support") == "true":
        needs.append("__opencl_c_images")
    if block.version >= 20:
        needs.append("__opencl_c_generic_address_space")
    # On NVIDIA a request for cl_khr_fp16 gives the type, and none of its builtins.
    on_request = () if target.backend in ("nvidia", "ptx") else target.profile.on_request
    for need in needs:
        if need not in (*target.profile.extensions, *on_request):
            return need
    return "" if re.search(block.config.get("device_regex", ""), target.name) else "another device"
