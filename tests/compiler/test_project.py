from pathlib import Path

import pytest

import clkiln
from tests.compiler.kernels import PLAIN, images, writing

PROJECT = """
sources = "src/*.cl"
targets = ["spirv"]
options = "-DBASE=100"
output = "app.clbin"

[target.spirv]
options = ["-DPER_TARGET=20"]

[program.tuned]
variants = { N = [1, 2], WIDE = [true, false] }

[program.joined]
sources = ["parts/helper.cl", "parts/main.cl"]
options = ["-DOWN=3"]
"""


def test_programs_options_and_variants(files, cli, first_value):
    files(
        {
            "project/clkiln.toml": PROJECT,
            "project/src/plain.cl": writing("BASE + PER_TARGET"),
            "project/src/tuned.cl": writing("BASE + N + 10 * WIDE"),
            "project/parts/helper.cl": "int helper(void) { return OWN; }",
            "project/parts/main.cl": writing("BASE + helper()"),
        }
    )
    cli("build", cwd="project")
    bundle = Path("project/app.clbin")
    assert len(images(bundle)) == 6
    assert first_value(bundle, program="plain") == 120
    assert first_value(bundle, program="joined") == 103
    assert first_value(bundle, program="tuned", variant="N=2,WIDE=1") == 112
    assert first_value(bundle, program="tuned", variant="N=1,WIDE=0") == 101
    Path("project/clkiln.toml").rename("project/APP.TOML")
    assert clkiln.build("project/APP.TOML", "again").read_bytes() == bundle.read_bytes()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('sorces = "k.cl"', "unknown key 'sorces'; did you mean 'sources'?"),
        ('[program.k]\nsources = "k.cl"\noption = 1', "'program.k.option'; did you mean 'options'"),
        ('sources = "*.c"', "'*.c' in 'sources' matches no file"),
        ('sources = "k.cl"\nstrip = "yes"', "'strip' must be true or false"),
        ('sources = "k.cl"\ntargets = "sprv"', "did you mean 'spirv'?"),
        ('sources = "k.cl"\nvariants = { N = [] }', "'variants.N' must be a list"),
        ('\nsources = k.cl"', "clkiln.toml:2:11: error"),
        (
            'sources = "k.cl"\n[variants]\n' + "".join(f"M{n} = [0, 1]\n" for n in range(40)),
            "the limit is 4096",
        ),
    ],
)
def test_a_fault_is_named(files, text, message):
    files({"clkiln.toml": text, "k.cl": PLAIN})
    with pytest.raises(clkiln.BuildError) as raised:
        clkiln.build("clkiln.toml")
    assert message in str(raised.value)
