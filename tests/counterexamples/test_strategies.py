from random import Random

import numpy as np
import pytest
from hypothesis import find, given, settings

import symconv as sc
from tests.counterexamples.witnessing import lopsided

QUICK = settings(max_examples=40, deadline=None, database=None, derandomize=True)


def simplest(strategy, condition):
    return find(strategy, condition, settings=settings(QUICK, max_examples=1000), random=Random(0))


@QUICK
@given(sc.strategies.images((None, None, 3), dtype=np.int8, bounds=(-5, 300)))
def test_images_have_the_layout_dtype_and_bounds_asked_for(image):
    assert (image.ndim, image.shape[-1], image.dtype) == (3, 3, np.int8) and image.min() >= -5


def test_a_large_image_shrinks_to_one_pixel():
    image = simplest(sc.strategies.images((100, 100)), lambda x: (lopsided(x[:, ::-1]) != lopsided(x)[:, ::-1]).any())
    assert np.count_nonzero(image) == 1


def test_shapes_reach_past_64():
    assert max(simplest(sc.strategies.shapes(), lambda shape: max(shape) > 64)) > 64


@QUICK
@given(sc.strategies.elements(sc.D4), sc.strategies.elements(sc.Roll(), most=3), sc.strategies.weights(sc.Conv((2, 3))))
def test_elements_and_weights_are_ready_to_use(turn, roll, weights):
    assert turn in sc.D4.elements() and max(map(abs, roll.offsets)) <= 3
    assert sc.Conv((2, 3)).with_weights(weights)(roll(turn(np.eye(4)))).shape == (3, 2)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: sc.strategies.images((0, 3)),
        lambda: sc.strategies.images((10**6, 10**6)),
        lambda: sc.strategies.shapes(0),
        lambda: sc.strategies.elements("flip"),
        lambda: sc.strategies.weights(np.abs),
        lambda: sc.strategies.weights(sc.LocallyConnected((2, 2))),
    ],
)
def test_mistakes(mistake):
    with pytest.raises(sc.SymconvError):
        mistake()
