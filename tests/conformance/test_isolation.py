import os
import time
from functools import partial

from conformance.isolation import Outcome, run_isolated


def test_a_crash_or_an_exception_costs_one_check():
    checks = {
        "crash": partial(os._exit, 9),
        "raise": partial(int, "x"),
        "after": partial(Outcome, "pass"),
    }
    found = dict(run_isolated(checks, jobs=1, timeout=60))
    assert (found["crash"].verdict, found["crash"].detail) == ("crash", "exit status 9")
    assert found["raise"].verdict == "fail"
    assert found["raise"].detail.startswith("ValueError")
    assert found["after"].verdict == "pass"


def test_a_hang_is_ended():
    found = dict(run_isolated({"hang": partial(time.sleep, 600)}, jobs=1, timeout=0.5))
    assert found["hang"].verdict == "timeout"
