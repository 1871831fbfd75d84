"""Both loaders give obfuscated source's original results, or name the word that is in the way."""

import pytest

import clkiln
from tests.runtime import harness

SOURCE = """
#include "config.h"
#include HEADER
#define FAST 1
#define EXACT 2
#define SLOW 3
#ifndef MODE
#define MODE FAST
#endif
#ifndef OP
#define OP(v) v
#endif
int twice(int f) { return 2 * f; }
kernel void answer(global int *out) {
#if MODE == EXACT
    *out = OP(twice(BASE));
#else
    *out = OP(BASE);
#endif
}
"""
WORKING = {
    "-DMODE=EXACT": 20,
    "-D MODE=FAST -DSLOW=9 -D_o4=1 -D_o5=( -DGAIN=1.f -DOP(f)=f+1 -I twice": 11,
}
REFUSED = {
    "-DMODE=SLOW": "SLOW",
    "-DA -D OP(v)=twice(v)": "twice",
    '-DOP="1 -twice"': "twice",
    "-Dtwice=abs": "twice",
    "-DCONFIG_H -DBASE=1": "CONFIG_H",
    "-DHEADER=other": "HEADER",
    "-DMODE=_o2": "_o2",
    "-DMODE=__LINE__": "__LINE__",
    "-DOP(v)=sizeof(#v)": "#",
}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("obfuscated")
    (folder / "k.cl").write_text(SOURCE)
    (folder / "config.h").write_text(
        "#ifndef CONFIG_H\n#define CONFIG_H\n#define BASE 10\n#endif\n"
    )
    settings = {"targets": "spirv", "embed_source": True, "obfuscate": True}
    return clkiln.build(folder / "k.cl", folder / "k", options=['-DHEADER="config.h"'], **settings)


def test_defines_that_keep_their_meaning(loader, bundle):
    for options, answer in WORKING.items():
        outcome = loader.load(bundle, env=harness.system_pocl(), run="answer", options=options)
        assert outcome.results == [answer]


def test_defines_that_would_not(loader, bundle):
    for options, word in REFUSED.items():
        outcome = loader.load(bundle, env=harness.system_pocl(), options=options)
        assert outcome.error and f"a -D uses '{word}'" in outcome.text, options
