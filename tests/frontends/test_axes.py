"""Which axes hold positions: stated, settled by the model, or asked for."""

import pytest

import symconv as sc
from symconv.frontends.recognition import open_model
from symconv.frontends.usage import Usage
from tests.pytorch.lowering import Lambda, torch

nn, F = torch.nn, torch.nn.functional


def attend(x):
    return F.scaled_dot_product_attention(x, x, x, is_causal=True)


def spatial(*layers, shape, **options):
    module = nn.Sequential(*(x if isinstance(x, nn.Module) else Lambda(x) for x in layers)).double()
    model, shape = open_model(module, shape, Usage(**options))
    graph = model.graph(shape)
    assert graph.opaque is None
    return graph.input_layout.axes


@pytest.mark.parametrize(
    ("layers", "shape", "axes"),
    [
        ([nn.ReLU()], (1, 8, 16), (2,)),
        ([nn.Conv1d(8, 8, 1)], (1, 8, 16), (2,)),
        ([nn.Conv1d(8, 8, 3), nn.Linear(14, 4)], (1, 8, 16), (2,)),
        ([nn.Flatten(), nn.Linear(128, 4)], (1, 8, 16), (2,)),
        ([nn.Linear(16, 4)], (1, 1, 16), (2,)),
        ([nn.GroupNorm(2, 8), nn.AdaptiveAvgPool1d(1)], (1, 8, 16), (2,)),
        ([nn.Conv2d(8, 8, (3, 1))], (1, 8, 16, 16), (2, 3)),
        ([nn.LocalResponseNorm(3)], (1, 8, 16, 16), (2, 3)),
        ([nn.PixelShuffle(2)], (1, 8, 16, 16), (2, 3)),
        ([nn.Linear(16, 4)], (8, 1, 16), (2,)),
        ([nn.GLU(1), nn.ChannelShuffle(2)], (1, 8, 16, 16), (2, 3)),
        ([lambda x: x.roll(1, 1)], (1, 3, 16, 16), (2, 3)),
        ([lambda x: x.mT, nn.Conv1d(16, 4, 3)], (1, 50, 16), (1,)),
        ([lambda x: x.permute(0, 3, 1, 2), nn.Conv2d(3, 4, 3)], (1, 16, 16, 3), (1, 2)),
    ],
)
def test_the_model_settles_them(layers, shape, axes):
    assert spatial(*layers, shape=shape) == axes


@pytest.mark.parametrize(
    ("layers", "shape", "axes"),
    [
        ([nn.Linear(16, 16)], (1, 50, 16), (1,)),
        ([nn.LayerNorm(16)], (1, 50, 16), (1,)),
        ([nn.Linear(16, 8), lambda x: x.mT, nn.Conv1d(8, 4, 3)], (1, 50, 16), (1,)),
        ([lambda x: x[:, 1:] - x[:, :-1]], (1, 50, 16), (1,)),
        ([lambda x: x + x.roll((1, 1), (1, 2))], (1, 16, 16, 3), (1, 2)),
        ([lambda x: x.cumsum(1)], (1, 50, 16), (1,)),
        ([lambda x: x.cumsum(0)], (50, 1, 16), (0,)),
        ([attend], (1, 50, 16), (1,)),
        ([lambda x: x.repeat_interleave(2, 1)], (1, 50, 16), (1,)),
        ([lambda x: x.repeat_interleave(2, 1).repeat_interleave(2, 2)], (1, 16, 16, 3), (1, 2)),
        ([lambda x: x[:, ::2, ::2]], (1, 16, 16, 3), (1, 2)),
        ([lambda x: x.reshape(1, 8, 2, 8, 2, 3).mean((2, 4))], (1, 16, 16, 3), (1, 2)),
    ],
)
def test_they_are_asked_for_and_then_taken(layers, shape, axes):
    with pytest.raises(sc.SymconvError, match="does not settle") as caught:
        spatial(*layers, shape=shape)
    assert f"axes={axes}" in str(caught.value)
    assert spatial(*layers, shape=shape, axes=axes) == axes


def test_a_claim_tells_its_own_axes():
    assert spatial(nn.Linear(16, 16), shape=(1, 50, 16), moved_axes=(1,)) == (1,)
    assert spatial(nn.Linear(16, 16), shape=(1, 50, 16), moved_axes=None) == (2,)


@pytest.mark.parametrize(
    "model",
    [
        Lambda(lambda x: x.roll(-1, 1)),
        nn.Sequential(nn.Linear(16, 16), Lambda(attend)),
        nn.GRU(16, 16, batch_first=True),
        nn.Sequential(Lambda(lambda x: x.mT), nn.Conv1d(16, 16, 3)),
    ],
)
def test_causality_is_not_judged_along_the_features_by_default(model):
    with pytest.raises(sc.SymconvError, match=r"Give axes=\(1,\)"):
        sc.prove(model, sc.Causal(), (1, 50, 16))


def test_a_dense_layer_over_time_is_not_causal():
    assert sc.check(nn.Linear(16, 16), sc.Causal(), (1, 8, 16)).verdict == "refuted"


def test_they_are_asked_for_of_inputs_that_move_together():
    def difference(left: torch.Tensor, right):
        return left - right.roll((1, 1), (1, 2))

    shapes = {"left": (1, 16, 16, 3), "right": (1, 16, 16, 3)}
    with pytest.raises(sc.SymconvError, match=r"Give axes=\(1, 2\)"):
        sc.analyze(difference, shapes)
    assert sc.analyze(difference, shapes, axes=(1, 2)).receptive_field == (2, 2)


def test_stated_axes_need_not_be_neighbours():
    assert spatial(lambda x: x.transpose(1, 2), nn.Conv2d(3, 2, 3), shape=(1, 8, 3, 9), axes=(-1, 1)) == (1, 3)


def test_layers_have_their_positions_last():
    assert open_model(sc.ReLU(), (3, 8, 8), Usage(axes=(1, 2)))[0].graph((3, 8, 8)).ndim == 2
    with pytest.raises(sc.SymconvError, match="positions lie along"):
        open_model(sc.ReLU(), (8, 8, 3), Usage(axes=(0, 1)))[0].graph((8, 8, 3))


@pytest.mark.parametrize(
    ("layer", "shape", "axis"),
    [
        (nn.Conv2d(1, 1, 3), (1, 1, 8, 8), 0),
        (nn.Conv1d(2, 1, 3), (1, 2, 8), 0),
        (nn.ConvTranspose1d(4, 1, 3), (1, 4, 1), 0),
        (nn.MaxPool1d(2), (1, 1, 8), 1),
        (Lambda(lambda x: F.avg_pool2d(x.flatten().view(1, 1, 8, 8), 3)), (1, 1, 8, 8), 0),
    ],
)
def test_a_batch_or_channel_axis_of_one_entry_does_not_pass_for_the_rows(layer, shape, axis):
    """The flip changes neither the input nor the output."""
    assert sc.check(layer, sc.Equivariance(sc.Flip(axis)), shape, max_examples=10).verdict != "refuted"


def test_nor_does_a_stated_axis_of_one_entry_that_the_model_squeezes_away():
    model = Lambda(lambda x: F.avg_pool2d(x[0, 0][None, None], 3, 1))
    with pytest.raises(sc.SymconvError, match="needs an output with a grid"):
        sc.check(model, sc.Equivariance(sc.Flip(0)), (1, 1, 8, 8), axes=(0, 1))
