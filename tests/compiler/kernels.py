"""Small programs, and a way to look into what they became."""

import json

from clkiln.bundle.reader import Bundle

PLAIN = "kernel void k(global int *out) { out[get_global_id(0)] = 7; }\n"
ONE_OF_EACH = "gfx1100,sm_90,spirv"


def writing(value):
    return PLAIN.replace("7", str(value))


def images(path):
    """The bytes of each image, by program label and target."""
    with Bundle.open(path) as bundle:
        return {
            (f"{program.name}:{program.variant}".rstrip(":"), stored.image.target): bundle.read(
                stored
            )
            for program in bundle.programs
            for stored in program.images
        }


def misses(cli, *arguments, **settings):
    """Builds, and gives the reason for each job that had to be compiled."""
    jobs = json.loads(cli("build", *arguments, "--json", **settings).stdout)["jobs"]
    return {(job["program"], job["target"]): job["miss"] for job in jobs if not job["cached"]}
