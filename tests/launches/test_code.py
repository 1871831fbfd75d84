"""The code of versions, and the kernels that get none."""

import re
from collections import Counter
from functools import partial

import pytest

import clkiln
from clkiln.bundle.reader import Bundle
from clkiln.bundle.versions import versions_of
from conformance.launches.judging import judge
from conformance.random.values import Features

pytestmark = pytest.mark.xdist_group("version_code")

ALL = 'distinct = ["a", "c"]\naligned = ["a", "c"]\n'
ROUNDED = {
    "product": "float p = a[i] * a[i + 1]; c[i] = p + a[i + 2];",
    "two_products": "c[i] = a[i] * a[i + 1] - a[i + 2] * a[i + 3];",
    "forwarded": "c[i] = a[i] * a[i + 1]; ((global float *)a)[i] = 0; c[i] += a[i + 2];",
    "chosen": "float p = a[i]; if (n == 3) { p *= a[i + 3]; c[99] = 0; } c[i] = p + a[i + 2];",
    "open": "float p = a[i] * a[i + 1]; if (n > i) c[i] = p + a[2]; else c[i + 77] = p - a[7];",
    "quotient": "c[i] = a[i] / a[i + 1] + a[i + 2];",
    "by_constant": "c[i] = a[i + 2] - a[i] / 3;",
    "reciprocal": "c[i] = 1 / a[i + 1] + a[i + 2];",
    "by_value": "c[i] = a[i] / n;",
    "of_value": "c[i] = sqrt((float)n) + exp((float)n);",
}
OTHERS = {
    "dot": "for (int k = 0; k < n; k++) c[i] += a[i * n + k] * a[k];",
    "waits": "c[i] = a[i]; barrier(CLK_GLOBAL_MEM_FENCE); c[i + 64] = c[i ^ 1] + c[i];",
    "strays": "c[i] = 1; *(global float *)(size_t)as_uint(a[i]) = 2; c[i] *= 3;",
    "calls": "c[i] = pow((double)a[i], n) + pow(a[1] + 0.5, n + 0.5) + log((double)a[3]);",
    "mean": "c[i] = 0; for (int k = 0; k < n; k++) c[i] += a[k]; c[i] /= n;",
    "wide": "c[i] = get_local_id(0) / 256;",
    "counts": "c[i] = counter++;",
    "prints": 'printf("%d", n);',
    "local_ids": "c[i] = get_local_id(0);",
    "takes_turns": "c[i] = atomic_inc((global int *)c);",
    "tallies": "atomic_inc((global int *)c);",
}
CHOOSING = "local_ids", "takes_turns", "tallies"
FACTS = dict.fromkeys(CHOOSING, "choose-group = [64]\n") | {"dot": f"{ALL}values.n = 1024\n"}
FACTS["wide"] = "group = [512]\n"


def project(folder, kernels, top=""):
    folder.mkdir(exist_ok=True)
    heading = "kernel void {}(global const float *a, global float *c, int n)"
    lines = [f"{heading.format(k)} {{ int i = get_global_id(0); {kernels[k]} }}" for k in kernels]
    (folder / "k.cl").write_text("\n".join(["global int counter;", *lines]))
    usual = f"{ALL}values.n = 3\n"
    tables = "".join(f'[[launches]]\nkernel = "{k}"\n{FACTS.get(k, usual)}' for k in kernels)
    (folder / "clkiln.toml").write_text(
        f'sources = "k.cl"\noptions = "-cl-std=CL2.0"\n{top}\n{tables}'
    )
    return folder / "clkiln.toml"


def with_versions(path):
    with Bundle.open(path) as bundle:
        images = [stored.image for stored in bundle.program().every_image]
    return {i.target: {one.kernel for one in versions_of(i)} for i in images if i.versions}


def by_kernel(path):
    parts = re.split(r"(?m)^\.text\.(\w+?)(?:__version\d+)?:", path.read_text())
    return dict(zip(parts[1::2], parts[2::2], strict=True))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    from tests.interposer.conftest import run_clkiln

    folder = project(tmp_path_factory.mktemp("k"), ROUNDED | OTHERS).parent
    run_clkiln(folder, "build", "-t", "sm_90,gfx1100,spirv", "--emit", "sass,ll", "-o", "k.clbin")
    return folder


def test_each_target_specialises_what_it_can_keep_exact(built):
    every = {*ROUNDED, *OTHERS} - {"counts", "prints", "local_ids", "takes_turns"}
    assert with_versions(built / "k.clbin") == {
        "gfx1100": every - {"wide"},
        "sm_90": every,
        "spirv": every - {"forwarded", "chosen"},
    }


@pytest.mark.parametrize("name", ROUNDED)
def test_nvidias_versions_round_where_the_general_kernels_do(built, name):
    general, own = (
        Counter(re.findall(r"\b(FFMA|FADD|MUFU\.\w+)", by_kernel(built / file)[name]))
        for file in ("k.sm_90.sass", "k-versions.sm_90.sass")
    )
    assert own == general


@pytest.mark.slow
def test_so_they_do_where_the_mathematics_is_relaxed(tmp_path, cli):
    words = "-t", "sm_90", "-cl-fast-relaxed-math", "--emit", "sass"
    cli("build", project(tmp_path, ROUNDED), *words, "-o", "k.clbin")
    for name in ROUNDED:
        test_nvidias_versions_round_where_the_general_kernels_do(tmp_path, name)


@pytest.mark.parametrize("target", ["gfx1100", "spirv"])
def test_no_compiler_is_shown_a_known_divisor(built, target):
    text = (built / f"k-versions.{target}.ll").read_text()
    body = re.search(r"(?s)@by_value__version\d+\(.*?\n}", text)[0]
    assert re.search(r"fdiv float %\S+, %", body)


def test_a_sum_stays_in_a_register_and_its_loop_loads_vectors(built):
    general, own = (by_kernel(built / f"k{end}.sm_90.sass")["dot"] for end in ("", "-versions"))
    assert general.count("STG") > 1 == own.count("STG")
    assert "LDG.E.128.CONSTANT" in own and "LDG.E.128" not in general


@pytest.mark.parametrize("target", ["sm_90", "gfx1100", "spirv"])
def test_memory_that_others_may_write_is_not_taken_to_be_unaliased(built, target):
    text = (built / f"k-versions.{target}.ll").read_text()
    parameters = dict(re.findall(r"define .*@(\w+)__version\d+\((.*)", text))
    marked = {
        name: ["noalias" in one for one in parameters[name].split(", ")[:2]]
        for name in ("dot", "waits", "strays")
    }
    assert marked == {"dot": [True, True], "waits": [True, False], "strays": [False, False]}


def test_versions_share_their_constants(tmp_path):
    kernels = dict.fromkeys(("first", "second"), "c[i] = table[get_group_id(0)] + n;")
    source = project(tmp_path, kernels).with_name("k.cl")
    source.write_text(f"constant float table[10000] = {{{'1, 2, ' * 5000}}};" + source.read_text())
    clkiln.build(tmp_path / "clkiln.toml", tmp_path / "k", targets="sm_90")
    assert with_versions(tmp_path / "k") == {"sm_90": set(kernels)}


@pytest.mark.slow
def test_facts_change_no_general_image_and_a_stripped_bundle_names_no_argument(tmp_path, cli):
    file = project(tmp_path, {"dot": OTHERS["dot"]})
    (source := tmp_path / "k.cl").write_text(re.sub(r"\bn\b", "secret", source.read_text()))
    file.write_text(file.read_text().replace("values.n", "values.secret"))
    settings = {"targets": "sm_90,gfx1030,gfx1031", "strip": True}
    plain = clkiln.build(source, tmp_path / "plain", options="-cl-std=CL2.0", **settings)
    with Bundle.open(plain) as a, Bundle.open(clkiln.build(file, tmp_path / "k", **settings)) as b:
        before, after = ([one.digest for one in each.program().images] for each in (a, b))
    assert before == after and len(with_versions(tmp_path / "k")) == 3
    assert b"secret" not in (tmp_path / "k").read_bytes()
    cli("audit", "k")


@pytest.mark.slow
def test_relaxed_mathematics_leaves_only_the_choice_of_a_group(tmp_path, caplog):
    file = project(tmp_path, {"dot": OTHERS["dot"]})
    file.write_text(file.read_text() + "choose-group = [32]")
    clkiln.build(file, tmp_path / "k", targets="gfx1100", options="-cl-fast-relaxed-math")
    with Bundle.open(tmp_path / "k") as bundle:
        (version,) = versions_of(bundle.program().every_image[-1].image)
    assert (version.name, version.group) == ("", (32, 1, 1))
    assert "dot lacks a version, as relaxed mathematics" in caplog.text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("values.n", "values.a", "it has no integer argument 'a'"),
        ('"c"]\nal', '"n"]\nal', "it has no buffer argument 'n'"),
        ("1024", "4294967296", "4294967296 does not fit its argument 'n'"),
        ('"dot"', '"dots"', "launches for 'dots', but no such kernel"),
    ],
)
def test_a_table_must_suit_its_kernel(tmp_path, old, new, message):
    file = project(tmp_path, {"dot": OTHERS["dot"]})
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(clkiln.BuildError, match=message):
        clkiln.build(file, tmp_path / "k", targets="spirv")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "platform"), [("gfx1100", "interpreter:gfx1100"), ("spirv", "Portable")]
)
def test_random_kernels_with_random_facts(tmp_path, target, platform):
    tally = judge(range(8), Features(generic=False), target, platform, tmp_path)
    assert tally.faults == [] and 0 < tally.counts["specialised launches"] < 32


@pytest.mark.gpu
def test_random_kernels_with_random_facts_on_a_gpu(on_gpu):
    run = partial(judge, range(16, 32), Features(generic=False), "sm_90")
    folder, _ = on_gpu(partial(run, ""))
    tally = run("NVIDIA", folder)
    assert tally.faults == [] and 0 < tally.counts["specialised launches"] < 64
