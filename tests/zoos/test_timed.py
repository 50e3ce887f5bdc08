"""Models of audio and video against PyTorch itself: the graph's values, and what each output is seen to read."""

import math
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest

import symconv as sc
from symconv.frontends.recognition import as_model
from symconv.frontends.usage import Usage
from symconv.graph.evaluation import evaluate

torch = pytest.importorskip("torch")
timed = import_module("tests.zoos.timed")
pytestmark = pytest.mark.filterwarnings("ignore")

ENTRIES = {entry.name: (package, entry) for package, entries in timed.TIMED.items() for entry in entries()}


class Case:
    """A model in float64, an input, and its geometry with time as the only axis of positions."""

    def __init__(self, entry):
        self.entry, self.model = entry, entry.built().double()
        self.x = torch.randn(entry.shape, dtype=torch.float64, requires_grad=True)
        self.y = self.model(self.x).movedim(entry.output_axis, 0)
        self.geometry = sc.analyze(self.model, entry.shape, axes=(entry.axis,))
        self.length, (self.stride,) = entry.shape[entry.axis], self.geometry.stride

    def read_by(self, start, stop):
        """The first and the last input that some outputs depend on."""
        weights = torch.randn_like(outputs := self.y[start:stop])
        (slopes,) = torch.autograd.grad(outputs, self.x, weights, retain_graph=True)
        places = slopes.movedim(self.entry.axis, 0).flatten(1).ne(0).any(1).nonzero()
        return int(places.min()), int(places.max())

    def frames(self):
        """Some outputs, each the last with its own end, and those ends in the input: the first few, and a spread."""
        ends = {math.ceil((i + 1) * self.stride): i for i in range(len(self.y))}
        listed = list(ends.items())
        return dict.fromkeys(
            listed[: 4 + math.ceil((self.geometry.period[0] or 1) / max(self.stride, 1))]
            + listed[:: 1 + len(listed) // 6]
        )


@pytest.fixture(scope="module", params=ENTRIES)
def case(request):
    package, entry = ENTRIES[request.param]
    if find_spec(package) is None:
        pytest.skip(f"needs {package}")
    return Case(entry)


def test_the_graph_computes_what_the_module_does(case):
    graph = as_model(case.model, Usage(axes=(case.entry.axis,))).graph(case.entry.shape)
    expected = case.y.movedim(0, case.entry.output_axis).detach().numpy()
    # Some models compute their norms, softmax or positions in float32 whatever their dtype.
    np.testing.assert_allclose(evaluate(graph, case.x.detach().numpy()), expected, atol=1e-4 * np.abs(expected).max())


def test_the_latency_is_what_the_outputs_are_seen_to_read(case):
    (latency,), entry = case.geometry.latency, case.entry
    if latency is None:
        assert case.read_by(0, 1)[1] > case.length / 2
        return
    assert latency == max(0, *(case.read_by(0, i + 1)[1] + 1 - end for end, i in case.frames()))
    assert sc.prove(case.model, sc.Causal(entry.axis, latency), entry.shape).proof.all_weights
    end, last = next(iter(case.frames()))
    changed = case.x.detach().clone()
    changed.movedim(entry.axis, 0)[end + latency :] += 1
    gaps = (case.model(changed).movedim(entry.output_axis, 0) - case.y).flatten(1).abs().amax(1)
    assert gaps[: last + 1].max() <= 1e-12 * gaps.max() and gaps.max() > 0


def test_the_context_is_what_one_period_is_seen_to_read(case):
    (context,), (period,) = case.geometry.context, case.geometry.period
    start = case.length // 2 // (period or 1) * (period or 1)
    position = int(start / case.stride)
    first, last = case.read_by(position, position + (int(period / case.stride) if period else 1))
    if context is None:
        low, high = case.geometry.field_of((position,))[0]
        assert low <= first and (last < high or period)
    else:
        before, after = (math.inf if side is None else side for side in context)
        stop = min(case.length, start + period + after)
        assert first == max(0, start - before) and (last + 1 == stop or (last < stop and after == 0))
