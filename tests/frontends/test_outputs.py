"""Several outputs, and several inputs that move together, of functions of arrays."""

import dataclasses
import pickle
from collections import OrderedDict, namedtuple

import numpy as np
import pytest

import symconv as sc
from symconv.frontends.recognition import open_model
from symconv.frontends.usage import Usage

X = np.arange(6.0).reshape(2, 3)
Pair = namedtuple("Pair", "low high")


@dataclasses.dataclass(frozen=True)
class Maps:
    mask: object
    scores: object


def nested(x):
    return {"a": x + 1, "b": (x + 2, [x + 3, None]), "c": Maps(x + 4, Pair(x + 5, x + 6)), "note": "text"}


def added(function, **options):
    """For the name of each output, what it adds to the input."""
    model, shape = open_model(function, X.shape, Usage(**options))
    return {name: view.infer(X)[""][0, 0] for name, view in model.outputs(shape).items()}


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (None, {"a": 1, "b.0": 2, "b.1.0": 3, "c.mask": 4, "c.scores.low": 5, "c.scores.high": 6}),
        ("a", {"": 1}),
        (0, {"": 1}),
        ("b", {"b.0": 2, "b.1.0": 3}),
        (("b", -1), {"": 3}),
        (["c", "scores", "high"], {"": 6}),
        ("c.scores.high", {"": 6}),
        (["a", "b"], {"a": 1, "b.0": 2, "b.1.0": 3}),
        (["b.0", "c.mask"], {"b.0": 2, "c.mask": 4}),
    ],
)
def test_the_outputs_that_are_meant(output, expected):
    assert added(nested, output=output) == expected


def test_each_output_can_be_opened_alone():
    model, shape = open_model(nested, X.shape, Usage())
    for name, view in pickle.loads(pickle.dumps(model.outputs(shape))).items():
        assert added(nested, output=view.usage.output) == {"": added(nested)[name]}


def test_names_stay_apart():
    assert sorted(added(lambda x: {"a.b": x + 1, "a": {"b": x + 2}}).values()) == [1, 2]


def test_an_array_written_as_lists_is_one_output():
    assert added(lambda x: (x + 1).tolist()) == {"": 1}


@pytest.mark.parametrize("function", [nested, np.negative, lambda x: OrderedDict(y=x), lambda x: [x, -x]])
def test_outputs_go_back_into_their_structure(function):
    model, _ = open_model(function, X.shape, Usage())
    assert repr(model.assemble(model.infer(X))) == repr(function(X))


@pytest.mark.parametrize(
    ("function", "output", "words"),
    [
        (nested, "d", r"pick one of \['a', 'b', 'c', 'note'\]"),
        (nested, ("b", 5), r"pick one of \[0, 1\]"),
        (nested, "note", "no array"),
        (np.negative, "a", "returns one array"),
    ],
)
def test_an_output_that_is_not_there(function, output, words):
    with pytest.raises(sc.SymconvError, match=words):
        added(function, output=output)


@pytest.mark.parametrize(
    ("shapes", "axes", "packed"),
    [
        ({"a": (2, 3, 5, 6), "b": (2, 1, 5, 6)}, None, (2, 4, 5, 6)),
        ({"a": (2, 3, 5, 6), "b": (1, 1, 5, 6)}, None, (1, 7, 5, 6)),
        ({"a": (2, 5, 6, 3), "b": (2, 5, 6, 1)}, (1, 2), (2, 5, 6, 4)),
        ({"a": (5, 6), "b": (5, 6)}, None, (2, 5, 6)),
        ({"a": (5, 6), "b": (5, 6)}, (0, 1), (2, 5, 6)),
        ({"a": (1, 3, 5, 6), "b": (5, 6)}, (-2, -1), (1, 4, 5, 6)),
        ({"a": (3, 5, 6), "b": (5, 6)}, None, (4, 5, 6)),
        ({"a": (1, 5, 3, 6), "b": (1, 5, 2, 6)}, (1, 3), (1, 5, 5, 6)),
    ],
)
def test_inputs_are_packed_and_move_together(shapes, axes, packed):
    model, shape = open_model(lambda a, b: {"a": a, "b": b}, shapes, Usage(axes=axes))
    packing, rng = model.packing, np.random.default_rng(0)
    assert (shape, packing.shapes_at(shape)) == (packed, shapes)
    wider = [size + (axis in packing.spatial) for axis, size in enumerate(shape)]
    arrays = {name: rng.random(own) for name, own in packing.shapes_at(wider).items()}
    for number, axis in enumerate(packing.spatial):
        moved = model.infer(np.roll(packing.pack(arrays), 1, axis))
        for name, array in arrays.items():
            np.testing.assert_array_equal(moved[name], np.roll(array, 1, packing.axes[name][number]))


@pytest.mark.parametrize(
    ("source", "shape", "options", "words"),
    [
        (np.add, {"a": (1, 1, 8, 8), "b": (1, 1, 4, 4)}, {}, "equal sides, but a has 8x8, b has 4x4"),
        (np.add, {}, {}, "names of inputs"),
        (np.add, {"a": (4, 4)}, {"inputs": {"a": 1}}, "either moves or is held"),
        (sc.ReLU(), {"a": (4, 4)}, {}, "one input"),
        (np.negative, (4, 4), {"axes": (2,)}, "not all among"),
        (np.negative, (4, 4), {"axes": (1, -1)}, "twice"),
        (np.negative, (4, 4), {"axes": (0,), "moved_axes": (1,)}, "acts on axis 1"),
        (np.negative, (4, 4), {"axes": (0,), "ndim": 2}, "disagree"),
    ],
)
def test_inputs_and_axes_that_will_not_do(source, shape, options, words):
    with pytest.raises(sc.SymconvError, match=words):
        open_model(source, shape, Usage(**options))


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        (X, "give a dict"),
        ({"a": X}, "give a dict"),
        ({"a": X, "b": X.T}, "equal sides"),
        ({"a": X, "b": X[0]}, "'b' has"),
    ],
)
def test_arrays_that_cannot_be_packed(arrays, words):
    model, _ = open_model(lambda a, b: a + b, {"a": (4, 4), "b": (4, 4)}, Usage())
    with pytest.raises(sc.SymconvError, match=words):
        model.packing.pack(arrays)


def test_tensors_without_axes_are_outputs():
    torch = pytest.importorskip("torch")

    def statistics(x: torch.Tensor):
        return x.mean(), x.max()

    assert sc.check(statistics, sc.Invariance(sc.Flip()), (1, 1, 4, 4)).verdict == "proved"
