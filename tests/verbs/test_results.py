import json

import numpy as np
import pytest
import sympy as sp

import symconv as sc

E, I = sc.Equivariance, sc.Invariance  # noqa: E741
SAME = sc.Conv((3, 3), padding="same")
NET = sc.Sequential(SAME, sc.ReLU(), sc.MaxPool(2))
SYMMETRIC = np.array([[0, 1, 0], [1, 2, 1], [0, 1, 0]])
PAD_AFTER = sc.Conv(weights=[[1]], padding=(0, (0, 2)))
EVEN = sc.Conv(weights=np.ones((2, 2)), padding="same")
RING = sc.Conv((3, 3), padding=1, mode="circular")
SOBEL = np.outer([1, 0, -1], [1, 2, 1])
EDGES = sc.Parallel(*(sc.Sequential(sc.Conv(weights=kernel), sc.Abs()) for kernel in (SOBEL, SOBEL.T)))
LIFT = sc.LiftConv((3, 3), sc.C4)


def test_a_refutation_gives_the_answer_the_cause_the_witness_and_the_fix():
    text = str(sc.check(sc.Sequential(sc.Conv(weights=SYMMETRIC, stride=2, padding=1)), E(sc.Rot90()), shape=(8, 8)))
    labels = [line.partition(":")[0] for line in text.splitlines() if not line.startswith(" ")]
    assert labels == ["Refuted", "Cause", "Witness", "Fix"]
    words = " ".join(text.split())
    assert "not equivariant to a quarter turn at 8x8" in words
    assert "0 (Conv, kernel 3, stride 2, padding 1) samples rows 0, 2, 4, 6 of 0..7" in words
    assert "one pixel" in words and "at 7x7 and at 9x9" in words


@pytest.mark.parametrize(
    ("layers", "claim", "shape", "offenders"),
    [
        (NET.layers, E(sc.Shift(1, 0)), None, ("2",)),
        (NET.layers, E(sc.Shift(1, 0)), (8, 8), ("0", "2")),
        (NET.layers, E(sc.Shift(1, 0), interior=True), (12, 12), ("2",)),
        ([SAME, SAME], E(sc.Shift(1, 0), margin=1), (12, 12), ("1",)),
        ([sc.MaxPool(2), sc.ReLU(), sc.MaxPool(3)], E(sc.Shift(0, 1)), None, ("0", "2")),
        ([sc.ReLU(), EVEN, sc.ReLU()], E(sc.Flip()), (6, 6), ("1",)),
        (
            [EVEN, sc.Conv(weights=np.ones((1, 1)), padding=(0, (1, 0))), sc.MaxPool(4)],
            E(sc.Flip()),
            (6, 6),
            ("0", "1", "2"),
        ),
        ([PAD_AFTER, sc.Conv(weights=np.ones((3, 3)), stride=2)], E(sc.Flip()), (9, 9), ("0",)),
        ([EVEN, PAD_AFTER, sc.Conv(weights=np.ones((3, 3)), stride=2)], E(sc.Flip()), (9, 9), ("0", "1")),
        ([sc.ConvTranspose((4, 4), stride=2, padding=1), RING], E(sc.Roll(0, 1)), (8, 8), ("0",)),
        ([SAME, RING, SAME], E(sc.Roll(0, 1)), (8, 8), ("0", "2")),
        ([RING, sc.Conv((3, 3)), sc.GlobalPool()], I(sc.Roll()), (8, 8), ("1",)),
        ([RING, SAME, sc.ReLU(), sc.GlobalPool()], I(sc.Roll()), (8, 8), ("1",)),
        ([sc.ReLU(), LIFT, sc.ReLU()], E(sc.C4), None, ("1",)),
        ([LIFT, sc.GroupConv((2, 2), sc.C4, stride=2), sc.GroupPool(sc.C4)], E(sc.C4), (9, 9), ("1",)),
        ([sc.Conv((4, 3)), sc.Conv((2, 2), stride=2, padding="same")], E(sc.C4), (8, 15), ("0", "1")),
        ([EDGES, sc.MaxPool(2)], E(sc.C4), (7, 7), ("1",)),
        ([SAME], I(sc.Shift(1, 0)), None, ()),
    ],
)
def test_the_culprit_is_the_first_layer_after_which_the_symmetry_is_lost_for_good(layers, claim, shape, offenders):
    for verb in (sc.check, sc.search):
        result = verb(sc.Sequential(*layers), claim, shape)
        assert (result.verdict, result.offenders) == ("refuted", offenders)
        assert result.culprit == (offenders[0] if offenders else None)


def test_a_proof_says_what_it_covers():
    assert "survives training" in sc.prove(sc.Conv(weights=SYMMETRIC), E(sc.Shift())).reason
    assert "these weights alone" in sc.prove(sc.Conv(weights=SYMMETRIC), E(sc.D4)).reason
    assert "symbols in its weights" in sc.prove(sc.Conv(weights=sc.symmetric_kernel(3, sc.Flip())), E(sc.Flip())).reason
    assert "left out" in sc.prove(SAME, E(sc.Shift())).reason


def test_the_channel_map_moves_the_output():
    model = LIFT.with_weights({"weight": np.arange(9).reshape(3, 3)})
    image = np.random.default_rng(0).integers(9, size=(5, 6))
    channel_map = sc.prove(model, E(sc.C4, channels="any"), image.shape).channel_map
    assert list(channel_map) == list(sc.C4.elements())
    for turn, sources in channel_map.items():
        assert np.array_equal(model(turn(image)), turn(model(image))[list(sources)])


def test_assert_holds_fails_with_the_result():
    assert sc.assert_holds(NET, E(sc.Shift(2, 0)), proof=True).verdict == "proved"
    assert sc.assert_holds(np.abs, E(sc.Flip()), max_examples=20).verdict == "unknown"
    for model, claim, options, words in [
        (NET, E(sc.Shift(1, 0)), {}, "Witness"),
        (np.abs, E(sc.Flip()), {"proof": True, "max_examples": 20}, "plain function"),
        (NET, E(sc.Shift(2, 0), interior=True), {"shape": (4, 4)}, "nothing to compare"),
        (np.abs, E(sc.Shift(9, 0)), {"shape": (4, 4)}, "compare"),
    ]:
        with pytest.raises(AssertionError, match=words) as caught:
            sc.assert_holds(model, claim, **options)
        assert str(caught.value) == str(caught.value.result)
        assert caught.traceback[-1].ishidden(caught)


@pytest.mark.parametrize("claim", [E(sc.Shift(1, 0)), E(sc.Shift(2, 0), margin=1), E(sc.Shift(8, 0))])
def test_a_result_is_plain_data_and_never_a_boolean(claim):
    result = sc.check(NET, claim, shape=(8, 8))
    data = json.loads(json.dumps(result.to_dict()))
    assert (data["verdict"], data["culprit"], data["reason"]) == (result.verdict, result.culprit, result.reason)
    with pytest.raises(sc.SymconvError, match="neither true nor false"):
        bool(result)


def test_layer_names_stay_text_in_html():
    torch = pytest.importorskip("torch")
    model = torch.nn.Sequential()
    model.add_module("<script>", torch.nn.MaxPool2d(2))
    html = sc.prove(model, E(sc.Shift(0, 1)), (1, 1, 4, 4))._repr_html_()
    assert "&lt;script&gt;" in html and "<script>" not in html


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sc.check(SAME, E(sc.Flip()), np.zeros((4, 5))), r"give its shape instead, \(4, 5\)"),
        (lambda: sc.check(SAME, sc.Flip()), r"use Equivariance\(Flip\(\)\)"),
        (lambda: sc.check(SAME, E(sc.Shift(1, 0, 0))), "acts on 3 axes"),
        (lambda: sc.check(SAME, E(sc.Flip()), sead=1), "sead= is not an option"),
        (lambda: sc.check(sc.GlobalPool(), E(sc.Flip())), r"Use Invariance"),
        (lambda: sc.search(sc.GlobalPool("mean"), I(sc.Flip())), "no value on the infinite grid"),
        (lambda: sc.prove(sc.Sequential(sc.Sigmoid(), sc.GlobalPool("sum")), I(sc.Shift())), "diverges"),
        (lambda: sc.prove(LIFT, E(sc.Rot90(), channels="vector")), "acts on 2 channels, but the output has 4"),
        (lambda: sc.prove(sc.Conv(sp.Symbol("k", integer=True)), E(sc.Shift(1)), 8), "with_sizes"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(sc.SymconvError, match=message):
        call()


@pytest.mark.parametrize("symmetry", [sc.Roll(), sc.Roll(1, 0), sc.Flip(-2)])
def test_rows_that_a_module_mixes_are_not_taken_for_channels(symmetry):
    torch = pytest.importorskip("torch")

    class MixRows(torch.nn.Linear):
        def forward(self, x):
            return super().forward(x.mT).mT

    assert sc.check(MixRows(4, 4), E(symmetry), (1, 2, 4, 4)).verdict == "refuted"


def test_a_model_that_nothing_can_run_is_unknown_and_names_its_layer():
    helper = pytest.importorskip("onnx").helper
    image, result = (helper.make_tensor_value_info(name, 1, (1, 1, 4, 4)) for name in "xy")
    graph = helper.make_graph([helper.make_node("Mine", ["x"], ["y"], "mine", domain="own")], "g", [image], [result])
    model = helper.make_model(
        graph, ir_version=8, opset_imports=[helper.make_opsetid(*v) for v in [("", 13), ("own", 1)]]
    )
    result = sc.check(model, E(sc.Flip()))
    assert (result.verdict, result.culprit) == ("unknown", "mine") and "cannot load" in result.reason


def test_flips_on_the_infinite_grid_are_about_the_centre_of_all_branches():
    u_shape = sc.Parallel(sc.Identity(), sc.Sequential(sc.MaxPool(2), sc.Upsample(2)), merge="concat")
    assert sc.check(u_shape, E(sc.D4)).verdict == "proved"
    longer = sc.Sequential(sc.AvgPool(2), sc.AvgPool(2, stride=1, padding="full"), sc.Upsample(2, mode="linear"))
    assert sc.check(sc.Parallel(sc.Identity(), longer, crop=True), E(sc.Flip())).verdict == "proved"
    wide = sc.Formula(lambda X, i: X[i - 2] + X[i + 2])
    assert sc.check(sc.Parallel(sc.Identity(), wide, crop=True), E(sc.Flip())).verdict == "proved"
    box = sc.Parallel(sc.Identity(), sc.Conv(weights=[0, 1, 1]))
    for model in (u_shape, box):
        assert sc.search(model, E(sc.Flip()), max_examples=50).verdict == "unknown"


@pytest.mark.parametrize(("shape", "verdict"), [((1, 1), "unknown"), ((1, 2), "proved")])
def test_every_shift_of_a_single_pixel_is_an_empty_claim(shape, verdict):
    assert sc.check(sc.GlobalPool("sum"), I(sc.Shift()), shape).verdict == verdict
