"""Shapes with open sides, from the command line to the printed answer."""

import json

import pytest

HALVE = "halve = sc.Conv(weights=sc.symmetric_kernel((3, 3), sc.C4), stride=2, padding=1)"
FLIP = "check mine:halve --equivariance flip --shape"


@pytest.mark.parametrize("shape", ["32n+1,32n+1", "?,2n+1", "n,2m+1", "9x2n+1"])
def test_a_form_that_always_works_is_proved(symconv, shape):
    run = symconv(f"{FLIP} {shape}", HALVE)
    assert (run.status, run.err) == (0, "") and "at every size" in run.out


@pytest.mark.parametrize(
    ("shape", "rule"), [("?,?", "m = 1 (mod 2)"), ("n,n", "n = 1 (mod 2)"), ("9x?", "n = 1 (mod 2)")]
)
def test_a_form_that_may_fail_is_refuted_with_the_sizes_that_work(symconv, shape, rule):
    run = symconv(f"{FLIP} {shape} --json", HALVE)
    fields = json.loads(run.out)
    assert (run.status, fields["verdict"]) == (1, "refuted") and rule in fields["sizes"]["rule"]


def test_analyze_gives_the_output_size_as_a_formula(symconv):
    run = symconv("analyze mine:halve --shape 32n+1,? --json", HALVE)
    assert run.status == 0 and json.loads(run.out)["sides"][0] == "16*n + 1"


@pytest.mark.parametrize("shape", ["n*m,8", "n/2,8", "?,0"])
def test_a_form_that_cannot_be_open_is_named(symconv, shape):
    run = symconv(f"{FLIP} '{shape}'", HALVE)
    assert run.status > 1 and "shape" in run.err and "Traceback" not in run.err
