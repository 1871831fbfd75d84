"""A sample of every builtin on every back end. `python -m conformance.overloads` builds all."""

import random
import re

import pytest

from conformance import overloads
from conformance.overloads import LACKING, STANDARDS, calls, faults, lacking

SEED = 1
TARGETS = ("gfx1100", "gfx942", "sm_90", "spirv", "spir", "intel-tgllp", "cpu")
MOST_CALLS = 60


@pytest.mark.parametrize("standard", STANDARDS)
@pytest.mark.parametrize("target", TARGETS)
def test_what_is_not_listed_as_lacking_builds(target, standard):
    offered, _ = overloads.split(target, calls(target, standard))
    sample = overloads.one_of_each_name(offered, SEED)
    random.Random(f"{target} {standard}").shuffle(sample)
    assert sample
    assert faults(target, standard, sample[:MOST_CALLS]) == []


@pytest.mark.parametrize(
    ("target", "pattern"), [(target, pattern) for target in TARGETS for pattern in lacking(target)]
)
def test_what_is_listed_as_lacking_is_refused_at_its_line(target, pattern):
    matching = [call for call in calls(target, "CL2.0") if re.search(pattern, str(call))]
    assert faults(target, "CL2.0", [random.Random(SEED).choice(matching)]) == []


def test_intel_builds_what_its_compiler_knows_under_another_name():
    wanted = r"convert_long2_(sat_)?rtz|intel_sub_group_scan\w+\(char|non_uniform_broadcast\(half3"
    found = [call for call in calls("intel-tgllp", "CL1.2") if re.search(wanted, str(call))]
    assert len(found) > 20
    assert faults("intel-tgllp", "CL1.2", found) == []


def test_a_listed_call_that_builds_is_a_fault(monkeypatch):
    monkeypatch.setitem(LACKING, "spirv", ("get_work_dim",))
    found = [call for call in calls("spirv", "CL1.2") if call.name == "get_work_dim"]
    assert faults("spirv", "CL1.2", found) == [
        "spirv, CL1.2: uint get_work_dim(): builds, though listed as lacking"
    ]
