"""A measurement as text, HTML and pictures."""

import numpy as np
import pytest

import symconv as sc

pyplot = pytest.importorskip("matplotlib.pyplot")
pyplot.switch_backend("agg")

IMAGE = np.random.default_rng(0).random((24, 24))
NET = sc.Sequential(sc.Conv(weights=[[1, 2, 4]], padding="same"), sc.MaxPool(2))


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.mark.parametrize(
    ("claim", "first"),
    [
        (sc.Equivariance(sc.Shift()), "Error by shift"),
        ([sc.Equivariance(sc.Roll(0, k)) for k in (1, 2, 5)], "Error by roll"),
        ([sc.Equivariance(sc.Rotate(angle)) for angle in (30, 90)], "Error by angle"),
        ([sc.Equivariance(sc.Shift(k, k)) for k in (1, 5)], "Error by element"),
        (sc.Equivariance(sc.D4), "Error by element"),
        (sc.Causal(), "Error by the place of the cut"),
    ],
)
def test_the_three_plots(claim, first):
    axes = sc.measure(NET, claim, IMAGE).plot()
    axes[0].figure.canvas.draw()
    assert [ax.get_title() for ax in axes] == [first, "Where the output is off", "Layers that add error"]


def test_the_plots_show_the_numbers():
    found = sc.measure(NET, [sc.Equivariance(sc.Shift(0, k)) for k in (2, 1)], IMAGE)
    curve, picture, bars = found.plot()
    assert curve.lines[0].get_xydata().tolist() == [[k, found.by_element[sc.Shift(0, k)]] for k in (1, 2)]
    np.testing.assert_allclose(picture.images[0].get_array().filled(0), found.map)
    assert [bar.get_width() for bar in bars.patches] == sorted((row.added for row in found.layers), reverse=True)


def test_only_what_there_is_to_see_is_drawn():
    found = sc.measure(lambda x: x.cumsum(), sc.Invariance(sc.Flip()), IMAGE)
    assert [ax.get_title() for ax in found.plot()] == ["Error by element"]
    for show, words in ("map", "no positions"), ("layers", "plain function"), ("mpa", "Did you mean"):
        with pytest.raises(sc.SymconvError, match=words):
            found.plot(show=show)


def test_the_printout_waits_for_the_table_to_be_asked_for():
    found = sc.measure(NET, sc.Equivariance(sc.Flip()), IMAGE)
    assert str(found).startswith("Off by 18% from being equivariant to a flip, on 1 image in a frame of 24x24.")
    assert "Culprit" not in str(found) and "Layer by layer" not in found._repr_html_()
    assert found.culprit == "0"
    assert "kernels that lack the symmetry" in str(found) and "Layer by layer" in found._repr_html_()


def test_names_stay_text():
    torch = pytest.importorskip("torch")
    model = torch.nn.Sequential()
    model.add_module(name := r"<b>$\x$", torch.nn.Conv1d(1, 1, 3))
    found = sc.measure(model, sc.Equivariance(sc.Flip()), IMAGE[:, None], layers=True)
    (ax,) = found.plot(show="layers")
    ax.figure.canvas.draw()
    assert found.culprit == name and "<b>" not in found._repr_html_() and "&lt;b&gt;" in found._repr_html_()
