"""The library's own pictures keep their labels inside the figure."""

import numpy as np
import pytest

import symconv as sc

pyplot = pytest.importorskip("matplotlib.pyplot")
pyplot.switch_backend("agg")

BLUR = sc.Conv((7, 7), padding="same")


def witness(shape):
    return sc.search(lambda x: x.cumsum(-1), sc.Equivariance(sc.Flip()), shape).counterexample


PLOTS = {
    "tiles": lambda: sc.plan_tiles(BLUR, (256, 256), 64).plot(),
    "a corner of many tiles": lambda: sc.plan_tiles(BLUR, (100_000, 100_000), 64).plot(),
    "a field that overhangs": lambda: sc.analyze(BLUR, (48, 48)).plot(position=(1, 20)),
    "a witness": lambda: witness((8, 12)).plot(),
    "a witness in one row": lambda: witness((1, 49)).plot(),
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.mark.parametrize("name", PLOTS)
def test_nothing_is_clipped(name):
    figure = np.ravel(PLOTS[name]())[0].figure
    figure.canvas.draw()
    assert all(figure.bbox_inches.contains(*corner) for corner in figure.get_tightbbox().corners())


def test_the_panels_of_a_long_row_are_stacked():
    assert witness((1, 49)).plot()[0].get_gridspec().get_geometry() == (5, 1)
