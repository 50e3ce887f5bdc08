"""What the tests of the search share."""

import numpy as np

import symconv as sc

FLIP = sc.Equivariance(sc.Flip())
D4 = sc.Equivariance(sc.D4)


def witness(model, claim, shape=None, **options):
    """The counterexample, after rerunning it on its own model."""
    result = sc.search(model, claim, shape, **options)
    assert result.verdict == "refuted", result
    found = result.counterexample
    np.testing.assert_allclose(found.model(found.image), found.output, rtol=1e-6)
    np.testing.assert_allclose(found.model(found.moved), found.moved_output, rtol=1e-6)
    if found.position is not None:
        assert found.compared[found.position]
        assert not np.isclose(found.actual, found.expected, rtol=1e-8, atol=0, equal_nan=True)
    return found


def holds(model, claim, shape=None, **options):
    """Whether a short search compares something and finds nothing."""
    result = sc.search(model, claim, shape, **{"max_examples": 200, **options})
    return result.verdict == "unknown" and not result.empty


def lopsided(x):
    """Adds each pixel's left neighbour."""
    y = np.array(x)
    y[..., 1:] += x[..., :-1]
    return y
