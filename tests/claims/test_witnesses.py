"""The witnesses of leaks and disagreements, in every form."""

import json
import pickle

import numpy as np
import pytest

import symconv as sc

AHEAD, BEHIND = (sc.Conv(weights=weights, padding="same") for weights in ([1, 2, 3], [1, 2, 0]))
CLAIMS = {"leak": sc.Causal(), "disagreement": sc.Agrees(BEHIND)}


@pytest.fixture(params=CLAIMS)
def result(request):
    result = sc.check(AHEAD, CLAIMS[request.param], (6,))
    assert result.counterexample.kind == request.param and result.counterexample.symmetry is None
    return result


def test_a_witness_is_saved_and_pickled(result, tmp_path):
    found = result.counterexample
    found.save(tmp_path / "witness.npz")
    for again in (sc.Counterexample.load(tmp_path / "witness.npz"), pickle.loads(pickle.dumps(result)).counterexample):
        assert (again.to_dict(), again.snippet(), repr(again)) == (found.to_dict(), found.snippet(), repr(found))


def test_the_snippet_fails_until_the_model_is_mended(result):
    code = result.counterexample.snippet()
    with pytest.raises(AssertionError):
        exec(code, {"f": AHEAD, "other": BEHIND})
    exec(code, {"f": BEHIND, "other": BEHIND})


def test_a_result_is_json_and_html(result):
    data = json.loads(json.dumps(result.to_dict()))
    assert (data["claim"], data["counterexample"]["kind"]) == (repr(result.claim), result.counterexample.kind)
    assert "Witness" in result._repr_html_()


def test_a_witness_is_plotted(result):
    pytest.importorskip("matplotlib").use("Agg")
    axes = result.counterexample.plot()
    titles = [ax.get_title() for ax in axes]
    pytest.importorskip("matplotlib.pyplot").close(axes[0].figure)
    expected = "input changed later $x'$" if result.counterexample.kind == "leak" else "the other model's output"
    assert (titles[1], titles[-1]) == (expected, "difference")


def test_a_leak_among_several_inputs_is_saved(tmp_path):
    found = sc.search(lambda a, b: a + b[..., ::-1], sc.Causal(), {"a": (1, 4), "b": (2, 4)}).counterexample
    found.save(tmp_path / "witness.npz")
    assert np.array_equal(sc.Counterexample.load(tmp_path / "witness.npz").moved["b"], found.moved["b"])
