"""What the printouts and the plain data say where a careless form would mislead."""

import json

import numpy as np
import sympy as sp

import symconv as sc

BLUR = sc.Conv(weights=np.ones((3, 3)), padding="same")


def test_a_lone_global_layer_is_not_read_as_a_count():
    net = sc.Sequential(BLUR, sc.Parallel(sc.Identity(), sc.GlobalPool("mean")))
    lines = {" ".join(line.split()) for line in str(sc.analyze(net, (8, 8))).splitlines()}
    assert {"Global layers layer 1.1", "Receptive field unbounded"} <= lines


def test_a_claim_about_open_sides_says_so_first():
    result = sc.prove(BLUR, sc.Equivariance(sc.Flip()), (None, 8))
    assert str(result).startswith("Proved:  equivariant to a flip at every size of the form ?x8.")


def test_a_signal_has_samples():
    assert "Core          16 samples" in str(sc.plan_tiles(sc.Conv(weights=[1, 2, 1]), (100,), tile=16))


def test_fractions_symbols_and_infinities_are_strict_json():
    def as_json(record):
        return json.loads(json.dumps(record.to_dict(), allow_nan=False))

    assert as_json(sc.analyze(sc.Upsample(2), (4,)))["stride"] == [0.5]
    assert as_json(sc.analyze(sc.Conv((sp.Symbol("k", integer=True, positive=True),))))["receptive_field"] == ["k"]
    found = sc.search(lambda x: x + np.array([np.inf, 0]), sc.Equivariance(sc.Flip()), (1, 2)).counterexample
    assert "inf" in (as_json(found)["expected"], as_json(found)["actual"])


def test_a_long_left_side_is_typeset_on_a_line_of_its_own():
    assert r"\hphantom" in sc.theorems.shift_equivariance(ndim=1).latex()
    assert r"\hphantom" not in sc.theorems.commutativity(ndim=2).latex()
