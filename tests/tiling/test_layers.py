import json
import tracemalloc

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from symconv import zoo
from tests.geometry.networks import random_network

BLUR = sc.Conv(weights=np.arange(25.0).reshape(5, 5), padding="same")


@pytest.mark.parametrize("seed", range(250))
def test_tiles_of_random_networks_equal_the_whole(seed):
    rng, ndim = np.random.default_rng(seed), 1 + (seed % 5 == 0)
    net = random_network(seed, ndim, ("zeros", "reflect", "replicate"))
    image = rng.normal(size=rng.integers(40, 120 // ndim, ndim))
    plan = sc.plan_tiles(net, image.shape, tile=int(rng.integers(1, 20)) + 5 * (ndim - 1))
    np.testing.assert_allclose(plan.run(image), net(image), atol=1e-9)


@pytest.mark.parametrize(
    ("net", "shape"),
    [
        (sc.Conv(weights=np.arange(1, 10), padding=(8, 0), mode="reflect"), (30,)),
        (sc.Conv(weights=[1, 2], padding=9), (30,)),
        (sc.Formula(lambda X, i: X[i - 1] * sp.Mod(i, 3) + X[i + 1]), (30,)),
        (sc.Conv(weights=np.ones((2, 3, 3, 3, 3), int), in_channels=3, out_channels=2, stride=2), (3, 9, 8, 11)),
        (sc.Conv(weights=[2**40, 2**40]), (30,)),
    ],
)
def test_integers_stay_exact(net, shape):
    image = np.arange(np.prod(shape)).reshape(shape) ** 5
    assert np.array_equal(sc.plan_tiles(net, shape, tile=2).run(image), net(image))


def test_tiles_keep_to_the_period_and_the_halo():
    plan = sc.plan_tiles(zoo.padded_unet(depth=2, width=1), (200, 136), tile=(30, 64))
    assert (plan.tile, plan.halo, plan.counts, plan.window) == ((32, 64), (24, 24), (7, 3), (80, 112))
    written = np.zeros(plan.output_shape, int)
    for read, _, write in plan:
        written[write] += 1
        assert all(run.start % 4 == run.stop % 4 == 0 for run in read)
    assert (written == 1).all() and plan[-1] == list(plan)[-1]


def test_the_plain_data_is_enough_for_another_tool():
    image = np.random.default_rng(0).random((30, 21))
    data = json.loads(json.dumps(sc.plan_tiles(BLUR, image.shape, tile=8).to_dict()))
    out = np.empty(data["output_shape"])
    for tile in data["tiles"]:
        read, keep, write = (tuple(slice(*run) for run in tile[name]) for name in ("read", "keep", "write"))
        out[write] = BLUR(image[read])[keep]
    np.testing.assert_allclose(out, BLUR(image))


def test_a_huge_image_is_planned_without_listing_its_tiles():
    net = zoo.padded_unet(depth=2, width=1)
    tracemalloc.start()
    plan = sc.plan_tiles(net, (10**9, 10**9), tile=256)
    last, peak = plan[-1], tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(plan) == 3_906_250**2 and last.write == (slice(10**9 - 256, 10**9),) * 2 and peak < 5 * 10**6
    with pytest.raises(sc.SymconvError, match="larger tile"):
        plan.to_dict()


@pytest.mark.parametrize(
    ("net", "message"),
    [
        (sc.Sequential(BLUR, sc.GlobalPool()), r"1 \(GlobalPool.*whole image"),
        (sc.Sequential(sc.AddCoords(), sc.Conv((3, 3), in_channels=3)), r"0 \(AddCoords\).*position"),
        (sc.LocallyConnected((3, 3)), "LocallyConnected.*position"),
        (sc.Formula(lambda X, i, j: i * X[i, j]), "Formula.*position"),
        (sc.Conv((3, 3), padding=1, mode="circular"), "circularly"),
        (sc.Conv((sp.Symbol("k", integer=True),) * 2), "with_sizes"),
        (np.abs, "plain function"),
    ],
)
def test_what_cannot_be_tiled_is_named(net, message):
    with pytest.raises(sc.SymconvError, match=message):
        list(sc.plan_tiles(net, (32, 32), tile=8))


def test_a_refusal_names_every_obstacle():
    ring = sc.Conv((3, 3), in_channels=3, padding=1, mode="circular")
    with pytest.raises(sc.SymconvError, match=r"AddCoords.*position.*layer 1.*circularly.*layer 2.*GlobalPool"):
        list(
            sc.plan_tiles(
                sc.Sequential(sc.AddCoords(), ring, sc.Conv((3, 3), padding=1, mode="circular"), sc.GlobalPool()),
                (32, 32),
                tile=8,
            )
        )


def test_an_axis_left_whole_may_wrap_around():
    net = sc.Conv(weights=np.arange(9).reshape(3, 3), padding=(0, 1), mode="circular")
    image = np.arange(600).reshape(30, 20)
    assert np.array_equal(sc.plan_tiles(net, image.shape, tile=(4, 20)).run(image), net(image))


@pytest.mark.parametrize("tile", [0, -4, 2.5, (8, 8, 8), "8"])
def test_an_impossible_tile(tile):
    with pytest.raises(sc.SymconvError, match="tile="):
        sc.plan_tiles(BLUR, (32, 32), tile=tile)


def test_text_html_and_picture():
    plan = sc.plan_tiles(BLUR, (40, 30), tile=10)
    assert str(plan).startswith("12 tiles") and "2x2 pixels on each side" in plan._repr_html_()
    ax = pytest.importorskip("matplotlib.figure").Figure().subplots()
    assert plan.plot(ax) is ax
    assert [patch.get_width() for patch in ax.patches] == [30, 14, 10] and len(ax.lines) == 5
