"""Who takes part in a vote in a loop, which a module states less plainly than source."""

import pytest

import clkiln
from tests.backends.modules.making import AMD, IDS, NEEDS_OCLOC, OPTIONS, compiled, operated, run
from tests.faults.flows import flows
from tests.faults.test_together import votes


def through(producer, family, folder, targets, level="-O3"):
    path = compiled(folder, family.name, family.text, producer, [*OPTIONS, level])
    return clkiln.build(path, folder / f"{family.name}.clbin", targets=targets, options=level)


def ballots(*left_out):
    family = votes()
    names = "sum", "elect", "helper", *left_out
    for name in [one for one in family.kernels if set(names) & set(one.split("_"))]:
        del family.kernels[name]
    return family


def test_clkilns_own_module_votes_as_its_source(interpreter, tmp_path):
    assert not ballots().wrong(interpreter, through("spirv", ballots(), tmp_path, AMD))


@pytest.mark.slow
@pytest.mark.parametrize("family", [votes, flows])
@pytest.mark.parametrize(
    ("producer", "level"),
    [("spirv", "-O0"), ("spirv", "-O3"), pytest.param("ocloc", "-O0", marks=NEEDS_OCLOC)],
)
def test_so_does_one_that_keeps_the_names_of_blocks(interpreter, tmp_path, family, producer, level):
    assert not family().wrong(interpreter, through(producer, family(), tmp_path, AMD, level))


@pytest.mark.slow
def test_the_order_of_unoptimised_blocks_tells_of_a_break(interpreter, tmp_path):
    family = ballots("continue", "return", "inlined")
    body = """int x = g % 4 + z, r = 0;
        while (z == 0) if (sub_group_broadcast_first(x) == x) { r = active(); break; }
        out[g] = r;"""
    family.add(("tested",), body, lambda g: 4)
    assert not family.wrong(interpreter, through("clang", family, tmp_path, AMD))


@pytest.mark.gpu
@pytest.mark.parametrize("family", [votes, flows])
def test_on_the_gpu(on_gpu, family):
    folder, queue = on_gpu(lambda folder: through("spirv", family(), folder, "sm_90"))
    assert not family().wrong(queue, folder / f"{family().name}.clbin")


# A work-item leaves in the turn where its %x is the first's, by way of %leave and then %end.
WATERFALL = """OpBranch %head %head = OpLabel OpLoopMerge {merge} %next None OpBranch %test
    %test = OpLabel %first = OpGroupNonUniformBroadcastFirst %int %sub %x
    %is = OpIEqual %bool %first %x OpBranchConditional %is %leave %next
    %leave = OpLabel %lanes = OpGroupNonUniformBallot %int4 %sub %true OpBranch %end
    %next = OpLabel OpBranch %head
    %end = OpLabel %y = OpCompositeExtract %int %lanes 0"""


@pytest.mark.parametrize(
    ("merge", "expected"), [("%end", [0x55555555, ~0x55555555] * 32), ("%leave", [-1] * 64)]
)
def test_a_loop_ends_at_its_merge_block(interpreter, tmp_path, merge, expected):
    types = "%int4 = OpTypeVector %int 4 %true = OpConstantTrue %bool"
    loop, start = WATERFALL.format(merge=merge), "OpCapability GroupNonUniformBallot"
    assert operated(interpreter, tmp_path, IDS % 2, loop, start, types) == expected


@pytest.mark.slow
@NEEDS_OCLOC
def test_an_optimised_loop_may_hold_a_vote(interpreter, tmp_path):
    text = """#pragma OPENCL EXTENSION cl_khr_subgroup_ballot : enable
    kernel void k(global int *out) {
        int id = get_global_id(0), sum = 0;
        for (int turn = 0; turn < 3; turn++)
            if (id % 4 > turn) sum += popcount(sub_group_ballot(1).x);
        out[id] = sum; }"""
    built = clkiln.build(compiled(tmp_path, "k", text, "ocloc"), tmp_path / "k", targets=AMD)
    assert run(interpreter, built) == [0, 12, 20, 24] * 16


@pytest.mark.slow
@pytest.mark.parametrize("level", ["-O0", "-O3"])
@pytest.mark.parametrize("producer", ["spirv", "clang"])
def test_a_vote_before_a_break_stays_in_its_turn(interpreter, tmp_path, producer, level):
    text = """#pragma OPENCL EXTENSION cl_khr_subgroup_ballot : enable
    #define ACTIVE popcount(sub_group_ballot(1).x)
    int after_loop(int x) {
        for (;;) { if (x == 77) return 0; if (x == sub_group_broadcast_first(x)) break; }
        return ACTIVE; }
    kernel void k(global int *out) {
        int x = get_global_id(0) % 4, r = after_loop(x + out[63] / 1000000) - 16;
        for (;;) if (x == sub_group_broadcast_first(x)) { r += ACTIVE; break; }
        for (int i = 0; i < 4; i++) {
            for (int j = 0; j <= i; j++) r += out[j] * 0;
            if (i == x / 2) { r += 100 * ACTIVE; break; }
        }
        for (int i = 0; i < x; i++) r++;
        out[get_global_id(0)] = r - x + 10000 * ACTIVE; }"""
    path = compiled(tmp_path, "k", text, producer, [*OPTIONS, level])
    built = clkiln.build(path, tmp_path / "k", targets=[AMD, "compute_70"], options=level)
    assert run(interpreter, built) == [160804] * 64
