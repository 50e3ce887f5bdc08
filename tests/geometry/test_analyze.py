import json
import pickle
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from symconv import zoo

STRIDED = sc.Sequential(sc.Conv((3, 3), stride=2, padding=1), sc.ReLU(), sc.Conv((3, 3), stride=2, padding=1))


def test_published_architectures():
    resnet = sc.analyze(zoo.resnet18(), (3, 224, 224))
    assert (resnet.receptive_field, resnet.context, resnet.period) == ((435, 435), ((217, 186),) * 2, (32, 32))
    unet = sc.analyze(zoo.unet(), (572, 572))
    assert (unet.sides, unet.period, unet.context) == ((388, 388), (16, 16), ((0, 188),) * 2)
    assert not unet.spoiled.any()
    assert sc.analyze(zoo.wavenet(depth=4), (64,)).lookahead == (0,)


def test_lookahead_can_exceed_the_context():
    found = sc.analyze(sc.Sequential(sc.MaxPool((2,)), sc.Upsample(2)), (16,))
    assert (found.stride, found.period, found.context, found.lookahead) == ((1,), (2,), ((0, 0),), (1,))


def test_a_classifier_is_described_by_its_last_map():
    found = sc.analyze(sc.Sequential(STRIDED, sc.GlobalPool("mean")), (16, 16))
    assert (found.receptive_field, found.sides, found.global_layers) == ((7, 7), (4, 4), ("1",))
    assert found.spoiled.sum() == 7 and "last feature map" in str(found)


def test_a_global_layer_spoils_everything_and_the_position_nothing():
    gated = sc.analyze(sc.Parallel(sc.Identity(), sc.GlobalPool("mean"), merge="multiply"), (8, 8), ndim=2)
    assert (gated.context, gated.receptive_field, gated.lookahead) == ((None, None),) * 3
    assert gated.global_layers == ("1",) and gated.period == (1, 1) and gated.spoiled.all()
    placed = sc.analyze(sc.Sequential(sc.AddCoords(), sc.Conv((3, 3), in_channels=3)), (8, 8))
    assert (placed.period, placed.context, placed.receptive_field) == ((None, None), (None, None), (3, 3))
    assert placed.global_layers == () and not placed.spoiled.any()


def test_a_formula_that_reads_the_parity_has_period_two():
    assert sc.analyze(sc.Formula(lambda X, i: X[i] * sp.Mod(i, 2)), (8,)).period == (2,)


def test_the_infinite_grid_has_no_boundary():
    found = sc.analyze(STRIDED)
    assert (found.period, found.context, found.mirror_offset) == ((4, 4), ((3, 0),) * 2, (None, None))
    assert str(found.mirror_sizes[0]) == "n = 1 (mod 4)" and "infinite grid" in str(found)
    with pytest.raises(sc.SymconvError, match=r"give analyze\(\) a shape"):
        _ = found.spoiled


def test_symbols_give_formulas_that_agree_with_numbers():
    k, s, n = sp.symbols("k s n", integer=True, positive=True)
    net = sc.Sequential(sc.Conv((k,), stride=s, padding=2), sc.ReLU(), sc.Conv((3,), dilation=k))
    formulas, numbers = sc.analyze(net, (n,)), sc.analyze(net.with_sizes({k: 4, s: 3}), (50,))
    assert sp.expand(formulas.receptive_field[0]) == k + 2 * k * s
    for name in ("stride", "period", "receptive_field", "context", "lookahead", "mirror_offset"):
        assert sp.Tuple(*getattr(formulas, name)).subs({k: 4, s: 3, n: 50}) == sp.Tuple(*getattr(numbers, name))


@pytest.mark.parametrize(("size", "stride", "padding"), [(3, 2, 1), (4, 2, 1), (2, 2, 0), (3, 3, 0), (3, 2, "same")])
def test_mirror_sizes_are_those_at_which_flipped_kernels_do_the_flip(size, stride, padding):
    rng = np.random.default_rng(0)
    kernel = rng.random(size)
    plain, flipped = (sc.Conv(weights=w, stride=stride, padding=padding) for w in (kernel, kernel[::-1]))
    (sizes,) = sc.analyze(plain, (12,)).mirror_sizes
    for n in range(6, 16):
        image = rng.random(n)
        mirrors = np.allclose(plain(image[::-1])[::-1], flipped(image))
        assert (n in sizes) == mirrors == (sc.analyze(plain, (n,)).mirror_offset == (0,))


def test_mirror_sizes_print_their_rule_and_offer_the_nearest():
    found = sc.analyze(STRIDED, (16, 21))
    rows, columns = found.mirror_sizes
    assert (str(rows), rows.nearest(), columns.nearest(), rows.nearest(100)) == (
        "n = 1 (mod 4)", (13, 17), (21,), (97, 101)
    )  # fmt: skip
    assert found.mirror_offset == (Fraction(3, 4), 0)
    assert all(size not in rows for size in (0, -3, 1.5, "5"))
    assert str(sc.analyze(sc.Conv((3,), padding=1), (8,)).mirror_sizes[0]) == "every n"
    assert str(sc.analyze(sc.Conv((2,), padding="same"), (8,)).mirror_sizes[0]) == "no n"


def test_a_rejected_size_does_not_mirror():
    (sizes,) = sc.analyze(zoo.padded_unet(depth=2, width=1, ndim=1), (16,)).mirror_sizes
    assert [n for n in range(1, 21) if n in sizes] == [4, 8, 12, 16, 20]


def test_a_long_period_is_not_traced_size_by_size():
    (sizes,) = sc.analyze(sc.Conv((7,), stride=100_000), (10**6,)).mirror_sizes
    assert str(sizes) == "n = 7 (mod 100000)"


def test_the_table_and_the_plain_data():
    found = sc.analyze(sc.Sequential(STRIDED, sc.Upsample(8)), (16, 16))
    assert [(row.name, row.receptive_field[0]) for row in found.layers] == [
        ("0.0", 3),
        ("0.1", 3),
        ("0.2", 7),
        ("1", 7),
    ]
    assert found.table().splitlines()[1].split()[:2] == ["0.0", "Conv"]
    data = json.loads(json.dumps(found.to_dict()))
    assert (data["stride"], data["period"], data["spoiled"]) == ([0.5, 0.5], [4, 4], [[[0, 8]], [[0, 8]]])


def test_a_huge_image_allocates_nothing_of_its_size():
    tracemalloc.start()
    found = sc.analyze(STRIDED, (10**7, 10**7))
    runs, peak = found.spoiled_runs, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert runs == (((0, 1),),) * 2 and peak < 10**6
    with pytest.raises(sc.SymconvError, match="limit"):
        _ = found.spoiled


@pytest.mark.parametrize(
    ("model", "shape", "message"),
    [(sc.Conv((5, 5)), (3, 3), "too small"), (STRIDED, (0, 8), "shape=")],
)
def test_mistakes(model, shape, message):
    with pytest.raises(sc.SymconvError, match=message):
        sc.analyze(model, shape)


@pytest.mark.parametrize("shape", [(20,), (20, 12), (9, 20, 12), (10**6, 10**6)])
def test_the_plot_shows_the_spoiled_map_and_a_receptive_field(shape):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    found, axes = sc.analyze(sc.Conv((3,) * len(shape), padding=1), shape), figure.subplots(1, 2)
    assert found.plot(axes, position=(4,) * len(shape)) is axes
    shown = axes[0].images[0].get_array()
    assert shown[:, [0, -1]].all() and not shown[len(shown) // 2, 1:-1].any()
    assert (axes[1].patches[-1].get_x(), axes[1].patches[-1].get_width()) == (2.5, 3)
    with pytest.raises(sc.SymconvError, match="position="):
        found.plot(axes, position=shape)


@pytest.mark.parametrize(
    ("layers", "side", "offset"),
    [
        ([sc.Upsample(3), sc.Conv(2, padding="same")], 7, -1),
        ([sc.Upsample(2, mode="linear"), sc.Conv(3, stride=2)], 3, Fraction(1, 2)),
        ([sc.ConvTranspose(4, stride=2), sc.MaxPool((2,), stride=1, dilation=2, padding=((1, 0),))], 37, 1),
    ],
)
def test_mirror_offset_after_upsampling_follows_the_centres_and_not_the_reads(layers, side, offset):
    assert sc.analyze(sc.Sequential(*layers), (side,)).mirror_offset == (offset,)


def test_a_local_average_that_leaves_one_pixel_is_not_the_global_pool_after_it():
    found = sc.analyze(sc.Sequential(sc.AvgPool(2), sc.GlobalPool("max")), (2, 2))
    assert (found.stride, found.global_layers) == ((2, 2), ("1",))


@pytest.mark.parametrize(("mode", "ahead"), [("zeros", 0), ("replicate", 0), ("reflect", 6), ("circular", 31)])
def test_what_the_boundary_rule_reads_counts(mode, ahead):
    found = sc.analyze(sc.Conv((7,), padding=((6, 0),), mode=mode), (32,))
    assert found.lookahead == found.latency == found.layers[0].latency == (ahead,)
    assert ("causal" in str(found), mode in str(found)) == (ahead == 0, ahead > 0)
    assert "32 samples" in str(found) and "pixel" not in str(found)


def test_reflection_is_not_called_causal_without_a_size():
    assert "causal" not in str(sc.analyze(sc.Conv((7,), padding=((6, 0),), mode="reflect")))
    assert "causal" in str(sc.analyze(sc.Conv((7,), padding=((6, 0),))))


def test_a_strided_encoder_may_read_all_of_its_own_frame():
    found = sc.analyze(sc.Conv((8,), stride=4, padding=((4, 0),)), (32,))
    assert (found.lookahead, found.latency) == ((3,), (0,)) and "causal" in str(found)


def test_a_short_input_has_a_short_latency():
    found = sc.analyze(sc.Conv((7,), padding=3), (2,))
    assert (found.lookahead, found.latency) == ((3,), (1,)) and "3 on a longer input" in str(found)


def test_a_sample_rate_gives_milliseconds():
    assert "160 = 10 ms" in str(sc.analyze(sc.Conv((321,), padding="same"), (1000,), sample_rate=16_000))
    assert "1 = 40 ms x 1\n" in str(sc.analyze(sc.Conv((3, 3), padding=1), (8, 8), sample_rate=(25, None)))


@pytest.mark.parametrize("rate", [0, -1, float("nan"), "fast", True, 25, (25, 25, 25)])
def test_a_sample_rate_is_positive_and_for_one_axis(rate):
    with pytest.raises(sc.SymconvError, match="sample_rate="):
        sc.analyze(STRIDED, (8, 8), sample_rate=rate)


def test_branches_that_disagree_have_a_range_of_offsets():
    found = sc.analyze(sc.Parallel(sc.Identity(), sc.Conv((3,), padding=((2, 0),))), (16,))
    assert (found.mirror_offset, found.mirror_offset_range) == ((None,), ((0, 2),))
    assert "between 0 and 2" in str(found)


def test_a_formula_says_how_it_is_numbered():
    infinite, finite = (sc.analyze(sc.Formula(lambda X, i: X[i + 3]), shape) for shape in (None, (8,)))
    assert (infinite.lookahead, finite.lookahead) == ((3,), (0,))
    assert all("the first whose window fits" in str(found) for found in (infinite, finite))


def test_a_long_window_after_upsampling():
    found = sc.analyze(sc.Sequential(sc.Upsample(64), sc.Conv((200,), padding=((199, 0),))), (16,))
    assert (found.receptive_field, found.context, found.latency) == ((5,), ((4, 0),), (0,))


@pytest.mark.parametrize("shape", [(17,), None])
@pytest.mark.parametrize("last", [sc.ReLU(), sc.ConvTranspose((1,), stride=2)])
def test_a_pickled_geometry_prints_the_same(last, shape):
    found = sc.analyze(sc.Sequential(sc.Conv((3,), stride=2, padding=1), last), shape)
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(found))))
    assert (str(copy), copy.table(), copy.to_dict()) == (str(found), found.table(), found.to_dict())
    if shape:
        assert np.array_equal(copy.spoiled, found.spoiled) and copy.field_of((2,)) == found.field_of((2,))
