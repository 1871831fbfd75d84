"""The arithmetic of `benchmarks.applications`, and one round of it on the embedded PoCL."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.applications import figures, timer
from benchmarks.applications.figures import Figure


def test_launches_are_listed_by_kernel_and_a_name_in_two_programs_is_two_kernels():
    logs = ["blur 3 10\nsum 3 1\nblur 0 200\nblur 3 30\n", "blur 5 7\n"]
    assert timer.times(logs) == {"blur": [10, 30, 7], "blur#2": [200], "sum": [1]}


def test_each_launch_counts_by_its_best_round_and_a_kernel_of_one_side_is_set_apart():
    rounds = [
        [{"k": [60, 900]}, {"k": [50, 70], "ours only": [1]}, {"k": [300, 100]}],
        [{"k": [900, 40]}, {"k": [30]}, {"k": [999, 999]}],
    ]
    found, unpaired = figures.of_rounds(rounds)
    assert (found, unpaired) == ({"k": Figure(100, 100, 400)}, {"ours only"})
    assert (found["k"].ratio, found["k"].noise) == pytest.approx((0.5, 4))


def test_a_loss_is_named_only_beyond_the_drivers_own_noise():
    found = {"steady": Figure(100, 120, 100), "noisy": Figure(80, 120, 125)}
    assert figures.summary("all", found).endswith(
        "of 2: 1.200; above 1.15 beyond the noise: steady"
    )


def test_long_launches_have_a_mean_of_their_own():
    found = {"long": Figure(1e5, 5e4, 1e5, 2), "many": Figure(1e5, 2e5, 1e5, 3)}
    assert "of 2: 1.000, and of the 1 long ones: 0.500;" in figures.summary("all", found)


@pytest.mark.slow
def test_an_application_is_recorded_built_and_timed(tmp_path):
    def step(name, *arguments):
        command = [sys.executable, "-m", "benchmarks.applications", name, tmp_path, *arguments]
        ended = subprocess.run(
            command, cwd=Path(__file__).parents[2], capture_output=True, text=True
        )
        assert ended.returncode == 0, ended.stdout + ended.stderr
        return ended.stdout

    small = ["-p", "PoCL", "--shrink", "64", "--only", "pyopencl"]
    step("record", *small)
    step("build", "-t", "spirv", "--builds", "general")
    printed = step("run", *small, "--rounds", "1")
    assert int(re.search(r"tuned on, general: geometric mean of (\d+)", printed)[1]) > 20
