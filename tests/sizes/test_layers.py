"""Claims about symconv's own layers at shapes with open sides."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from symconv import zoo
from symconv.cli.values import named_shape

n, m = sp.symbols("n m", integer=True, positive=True)
FLIP, TURNS = sc.Equivariance(sc.Flip()), sc.Equivariance(sc.C4)
HALVE = sc.Conv(weights=sc.symmetric_kernel((3, 3), sc.C4), stride=2, padding=1)
BLUR = sc.Conv(weights=[1, 2, 1], stride=2, padding=1)
RING = sc.Sequential(sc.Conv((3, 3), padding="same", mode="circular"), sc.GlobalPool("max"))


def interior(*offsets):
    return sc.Equivariance(sc.Shift(*offsets), interior=True)


@pytest.mark.parametrize(("model", "claim", "shape"), [
    (HALVE, TURNS, (2 * n + 1, 2 * m + 1)),
    (HALVE, sc.Equivariance(sc.D4), (2 * n + 1, 7)),
    (RING, sc.Invariance(sc.Roll()), (None, None)),
    (zoo.unet(), interior(16, 0), (None, None)),
    (sc.Conv((3,), stride=2, padding="same"), interior(2), (None,)),
    (sc.Conv((3,), padding="same"), sc.Equivariance(sc.Shift(1), margin=1), (n + 10,)),
    (sc.Conv((3,), padding=((2, 0),)), sc.Causal(), (None,)),
    (sc.Sequential(sc.ReLU(), BLUR), sc.Agrees(sc.Sequential(sc.ReLU(), sc.Identity(), BLUR)), (None,)),
])  # fmt: skip
def test_proved_at_every_size(model, claim, shape):
    result = sc.check(model, claim, shape)
    assert result.verdict == "proved" and result.shape == shape and result.proof.verify()
    assert result.proof.general().verify() and "No other size is left" in str(result.proof)


def test_the_smallest_size_that_fails_refutes():
    result = sc.check(HALVE, TURNS, (None, None))
    assert result.verdict == "refuted" and sorted(result.counterexample.image.shape) == [3, 4]
    assert str(result.sizes) == "(n, m) with n = 1 (mod 2), n >= 3 and m = 1 (mod 2), m >= 3"
    assert (1_000_001, 3) in result.sizes and (9, 8) not in result.sizes and (9,) not in result.sizes
    assert sc.prove(HALVE, TURNS, (None, None)).verdict == "unknown"
    assert sc.search(HALVE, TURNS, (2 * n, 2 * n)).counterexample.image.shape == (4, 4)


@pytest.mark.parametrize(("model", "claim"), [
    (sc.Sequential(BLUR, sc.ReLU(), BLUR), FLIP),
    (sc.Sequential(BLUR, sc.Conv((3,), padding="same", dilation=2), sc.Upsample(2)), interior(4)),
    (sc.Sequential(sc.Conv((4,), stride=3, padding="same"), sc.Conv((3,), stride=2, padding="same")), interior(6)),
    (sc.Sequential(sc.Conv((3,), stride=2, padding=1, mode="circular"), sc.MaxPool(2)), sc.Equivariance(sc.Roll(4))),
    (zoo.padded_unet(depth=2, width=1, ndim=1), interior(4)),
])  # fmt: skip
def test_the_set_holds_the_sizes_that_are_proved_alone(model, claim):
    def is_proved(size):
        try:
            return sc.prove(model, claim, (size,)).verdict == "proved"
        except sc.SymconvError:
            return False

    sizes, tried = sc.prove(model, claim, (None,)).sizes, [*range(8, 70), *range(10**9, 10**9 + 6)]
    assert [k for k in tried if (k,) in sizes] == list(filter(is_proved, tried)) != []


def test_every_result_has_sizes():
    assert str(sc.prove(BLUR, FLIP, (8,)).sizes) == str(sc.prove(BLUR, FLIP).sizes) == "n = 1 (mod 2), n >= 3"
    assert (1,) in sc.prove(BLUR, FLIP, (1,)).sizes
    assert not sc.search(np.cumsum, FLIP, (4,)).sizes
    assert (101,) in pickle.loads(pickle.dumps(sc.prove(BLUR, FLIP, (9,)))).sizes
    assert (101,) in pickle.loads(pickle.dumps(sc.prove(BLUR, FLIP, (8,)))).sizes


def test_a_result_pickles_and_becomes_plain_data():
    result = sc.check(BLUR, FLIP, (2 * n + 1,))
    copy = pickle.loads(pickle.dumps(result))
    assert str(copy) == str(result) and copy.proof.verify() and (9,) in copy.sizes
    data = json.loads(json.dumps(sc.check(BLUR, FLIP, (None,)).to_dict()))
    (case,) = data["sizes"]["cases"]
    assert data["shape"] == [None] and case["values"]["n"] == [
        {"least": 3, "most": None, "modulus": 2, "remainders": [1]}
    ]


def test_a_proof_must_cover_every_size():
    proof = sc.prove(zoo.padded_unet(depth=1, width=1, ndim=1), interior(2), (None,)).proof
    (proved,) = (case for case in proof.certificates if case.certificates)
    others = tuple(case for case in proof.certificates if not case.certificates)
    for forged, why in [
        ((proved,), "no case covers"),
        ((proved._replace(certificates=None), *others), "no certificate"),
        ((proved, *(case._replace(certificates=proved.certificates) for case in others)), "joins maps"),
    ]:
        with pytest.raises(sc.SymconvError, match=why):
            replace(proof, certificates=forged).verify()
    odd = sc.prove(BLUR, FLIP, (2 * n + 1,)).proof
    with pytest.raises(sc.SymconvError, match="side condition"):
        replace(odd, packed_shape=(odd.packed_shape[0] + 1,)).verify()


def test_a_claim_that_is_empty_at_every_size_is_not_proved():
    result = sc.prove(sc.Conv((3, 3), padding="same"), interior(1, 0), (2, None))
    assert result.verdict == "unknown" and result.empty and not result.sizes


def test_every_shift_needs_room_along_one_axis():
    sizes = sc.prove(sc.Conv((3, 5), padding="same"), interior(), (None, None)).sizes
    assert [shape in sizes for shape in [(3, 5), (4, 5), (3, 6), (2, 9)]] == [False, True, True, False]


def test_a_plain_function_is_searched_at_several_sizes():
    def wrong_when_long(x):
        return x.cumsum(-1) if len(x) > 10 else x

    assert sc.check(wrong_when_long, FLIP, (None,), max_examples=80).verdict == "refuted"
    assert sc.check(np.abs, FLIP, (None,), max_examples=20).verdict == "unknown"


@pytest.mark.parametrize(("shape", "words"), [
    ((sp.Symbol("x"), 8), "not a positive whole number"),
    ((sp.Symbol("x", integer=True, negative=True), 8), "not a positive whole number"),
    ((n / 2, 8), "whole multiple"),
    ((n * m, 8), "whole multiple"),
    ((2**n, 8), "whole multiple"),
    ((-n, 8), "below 1"),
    ((n + 10**13, 8), "above"),
    ((None, 0), "at least 1"),
    ((None, "8"), "whole number"),
    ((None, 8, 8), "batch or the channels"),
    ((None, 1), "takes no size"),
    ((n, sp.Symbol("n", integer=True)), "two symbols of one name"),
])  # fmt: skip
def test_bad_shapes(shape, words):
    with pytest.raises(sc.SymconvError, match=words):
        sc.check(sc.MaxPool((2, 2)), FLIP, shape)


def test_a_symbol_is_a_side_or_an_offset():
    with pytest.raises(sc.SymconvError, match="both a side and an offset"):
        sc.check(sc.ReLU(), sc.Equivariance(sc.Shift(n)), (n,))
    assert sc.check(sc.ReLU(), sc.Equivariance(sc.Shift(n)), (None,)).verdict == "proved"


def test_analyze_says_what_depends_on_the_size():
    net = sc.Sequential(sc.Conv((3,), stride=2, padding="same"), sc.Conv((3,), stride=2, padding="same"))
    found, each = sc.analyze(net, (None,)), [sc.analyze(net, (size,)) for size in range(40, 44)]
    assert (found.stride, found.receptive_field) == ((4,), (7,)) and "depends on the size" in str(found)
    assert {"context", "latency", "mirror_offset"} <= set(found.size_dependent) and "period" not in found.size_dependent
    assert found.latency == max(own.latency for own in each) and found.mirror_offset == (None,)
    assert [found.sides[0].subs(n, size) for size in range(40, 44)] == [own.sides[0] for own in each]
    assert str(pickle.loads(pickle.dumps(found))) == str(found) and json.dumps(found.to_dict())
    odd = sc.analyze(net, (4 * n + 1,))
    assert (odd.size_dependent, odd.sides, odd.mirror_offset, odd.context) == ((), (n + 1,), (0,), each[1].context)
    assert sc.analyze(sc.Conv((3,), padding=1, mode="circular"), (None,)).latency == (None,)


@pytest.mark.parametrize(("text", "shape"), [
    ("1,3,?,?", (1, 3, None, None)),
    ("1x3x?x224", (1, 3, None, 224)),
    ("1x3x32n+1x32m-1", (1, 3, 32 * n + 1, 32 * m - 1)),
    ("(1, n, 2*n + 1, None)", (1, n, 2 * n + 1, None)),
    ("1 2n + 1", (1, 2 * n + 1)),
])  # fmt: skip
def test_open_sides_on_the_command_line(text, shape):
    assert named_shape(text) == ("", shape)
