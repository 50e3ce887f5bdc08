"""The one trial that follows a proof."""

import subprocess
import sys

import numpy as np
import pytest

import symconv as sc
from symconv.counterexamples.options import SearchOptions
from symconv.counterexamples.ordinary import is_costly, ordinary_trial
from symconv.frontends.recognition import open_model
from symconv.frontends.usage import Usage
from tests.counterexamples.witnessing import D4, FLIP

SHAPE = (1, 1, 16, 16)


def trial(source, claim, shape=SHAPE, **options):
    model, shape = open_model(source, shape, Usage())
    return ordinary_trial(model, claim, shape, SearchOptions(**options))


def module(function):
    class Wrapped(pytest.importorskip("torch").nn.Module):
        def forward(self, x):
            return function(x)

    return Wrapped()


@pytest.mark.parametrize(
    ("claim", "runs"),
    [
        (FLIP, 2),
        (sc.Equivariance(sc.C4), 2),
        (D4, 3),
        (sc.Equivariance(sc.Shift()), 2),
        (sc.Equivariance(sc.Roll()), 2),
    ],
)
def test_it_runs_once_for_each_generator_in_the_models_own_precision(claim, runs):
    torch, seen = pytest.importorskip("torch"), []
    outcome = trial(module(lambda x: ("traced" not in str(x) and seen.append(x.dtype)) or x.relu()), claim)
    assert outcome.counterexample is None and not outcome.empty
    assert seen == [torch.float32] * runs


@pytest.mark.parametrize("claim", [FLIP, D4, sc.Equivariance(sc.Shift(), interior=True)])
@pytest.mark.parametrize("fault", [lambda x: x.cumsum(-1), lambda x: (x.cumsum(-1) > 0).to(x.dtype)])
def test_a_model_that_is_not_its_trace_is_refuted(claim, fault):
    pytest.importorskip("torch")
    found = trial(module(lambda x: fault(x) if "traced" not in str(x) else x.relu()), claim).counterexample
    assert np.count_nonzero(found.image) <= 1 and found.actual != found.expected


def test_the_second_generator_is_tried():
    def pinwheel(x):
        return sum(np.rot90(np.roll(np.rot90(x, k), (1, 2), (0, 1)), -k) for k in range(4))

    assert trial(pinwheel, sc.Equivariance(sc.C4), (6, 6)).counterexample is None
    assert trial(pinwheel, D4, (6, 6)).counterexample is not None


def tipping(name):
    """Models that are proved symmetric, and whose sums tip a threshold, or cancel, as they happen to round."""
    torch = pytest.importorskip("torch")
    functional = torch.nn.functional

    def blur(x, taps=(0.1, 0.3, 0.2, 0.3, 0.1)):
        kernel = torch.tensor(taps, dtype=x.dtype)
        return functional.conv2d(x, torch.outer(kernel, kernel)[None, None], padding=2)

    def tenths(x):
        return (x * 4).round() * 0.1

    return {
        "binarised": lambda x: (functional.avg_pool2d((x > 0) * 0.1, 3, 1, 1) > 0.1 * 4 / 9).to(x.dtype),
        "quantised": lambda x: (functional.avg_pool2d(tenths(x), 3, 1, 1) * 90).floor(),
        "sign of nothing": lambda x: (blur(x + 3) - blur(x) - blur(x * 0 + 3)).sign(),
        "magnified": lambda x: (blur(x + 1e4) - blur(x * 0 + 1e4)) * 1e3,
        "tied maxima": lambda x: (
            (functional.max_pool2d(blur(tenths(x).sign()), 3, 1, 1) == blur(tenths(x).sign())) * 1.0
        ),
    }[name]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", ["binarised", "quantised", "sign of nothing", "magnified", "tied maxima"])
def test_rounding_does_not_refute_a_proof(name, seed):
    model = module(tipping(name))
    assert sc.prove(model, D4, SHAPE).verdict == "proved"
    outcome = trial(model, D4, seed=seed)
    assert outcome.counterexample is None and not outcome.empty


def test_it_says_when_it_compared_nothing():
    assert "NaN" in trial(lambda x: x * np.nan, FLIP).reason
    assert trial(np.abs, FLIP, (4, 1)).empty
    assert trial(np.abs, sc.Equivariance(sc.Shift(0, 9)), (4, 4)).empty


@pytest.mark.parametrize("function", [lambda x: np.sqrt(x).sum() * x, lambda x: x if x.min() >= 0 else 1 / 0])
def test_a_model_that_takes_no_negative_values_is_tried_without(function):
    outcome = trial(function, FLIP, (6, 6))
    assert outcome.counterexample is None and not outcome.empty


def test_a_model_that_cannot_run_is_an_error():
    with pytest.raises(sc.SymconvError, match="ZeroDivisionError"):
        trial(lambda x: 1 / 0, FLIP)


def test_it_does_not_import_hypothesis():
    code = "import sys, symconv.counterexamples.ordinary; assert 'hypothesis' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_graph_tells_the_cost():
    assert not is_costly(sc.zoo.resnet18().graph((3, 224, 224)))
    assert is_costly(sc.zoo.unet().graph((572, 572)))
    assert is_costly(sc.ReLU().graph((10**4, 10**4)))
