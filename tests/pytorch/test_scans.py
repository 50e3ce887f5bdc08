"""Recurrent layers and cumulative sums compute what PyTorch does, and keep the direction of time."""

import itertools

import pytest

import symconv as sc
from tests.pytorch.lowering import Lambda, lowered, primitives, randn, torch

nn = torch.nn
SIGNAL = (2, 3, 11)


class Stepping(nn.Module):
    """A recurrent layer on (batch, features, time), of which ``pick`` takes one result."""

    def __init__(self, kind, pick=lambda y, state: y, start=lambda x: None, **options):
        super().__init__()
        torch.manual_seed(0)
        self.cell, self.pick, self.start = kind(3, 4, **options), pick, start

    def forward(self, x):
        order = (0, 2, 1) if self.cell.batch_first else (2, 0, 1)
        y, state = self.cell(x.permute(order), self.start(x))
        return self.pick(y.permute(*map(order.index, range(3))), state)


@pytest.mark.parametrize(
    ("kind", "layers", "both", "first", "bias"),
    [*itertools.product([nn.RNN, nn.GRU, nn.LSTM], [1, 2], *[[False, True]] * 3)][::3],
)
def test_recurrent_layers(kind, layers, both, first, bias):
    options = {"num_layers": layers, "bidirectional": both, "batch_first": first, "bias": bias}
    assert primitives(lowered(Stepping(kind, **options), SIGNAL)).count("Scan") == layers * (1 + both)
    lowered(Stepping(kind, lambda y, state: torch.cat(state) if kind is nn.LSTM else state, **options), SIGNAL)
    assert sc.analyze(Stepping(kind, **options), SIGNAL, axes=(2,)).latency == (None if both else 0,)


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize(
    "model",
    [
        Stepping(nn.RNN, nonlinearity="relu"),
        Stepping(nn.LSTM, proj_size=2, num_layers=2, bidirectional=True),
        Stepping(nn.LSTM, lambda y, state: torch.cat(state, -1), proj_size=2, bias=False),
        Stepping(nn.GRU, start=lambda x: randn(2, 2, 4), num_layers=2),
        Stepping(nn.LSTM, start=lambda x: (randn(1, 2, 4), x[None, :, :1, 0].expand(1, 2, 4))),
        Stepping(nn.GRU, dropout=0.5, num_layers=2),
    ],
)
def test_options_and_given_states(model):
    lowered(model, SIGNAL)


def test_one_sequence_without_a_batch():
    cell = nn.GRU(3, 4).double()
    assert "Scan" in primitives(lowered(lambda x: cell(x)[0], (11, 3), stated=(0,)))


def test_the_layer_tells_which_axis_is_time():
    assert sc.analyze(nn.LSTM(4, 4, batch_first=True), (1, 30, 4), output="0").input_sides == (30,)


def test_a_state_that_is_handed_from_chunk_to_chunk():
    cell = nn.LSTM(3, 4, batch_first=True).double()

    def chunked(x):
        state, results = None, []
        for chunk in x.mT.split(4, 1):
            y, state = cell(chunk, state)
            results.append(y)
        return torch.cat(results, 1).mT

    lowered(chunked, SIGNAL)
    assert sc.analyze(Lambda(chunked), SIGNAL, axes=(2,)).latency == (0,)


@pytest.mark.parametrize("axes", [(3,), (2, 3)])
def test_a_dual_path_block_is_causal_in_time(axes):
    across, along = (
        nn.LSTM(4, 2, batch_first=True, bidirectional=True).double(),
        nn.GRU(4, 4, batch_first=True).double(),
    )

    def block(x):
        b, c, f, t = x.shape
        x = across(x.permute(0, 3, 2, 1).reshape(b * t, f, c))[0].reshape(b, t, f, c)
        return along(x.transpose(1, 2).reshape(b * f, t, c))[0].reshape(b, f, t, c).permute(0, 3, 1, 2)

    shape = (2, 4, 5, 9)
    lowered(block, shape, stated=axes)
    assert sc.analyze(Lambda(block), shape, axes=axes).latency == (None, 0)[-len(axes) :]


@pytest.mark.parametrize("name", ["cumsum", "cumprod", "logcumsumexp", "cummax", "cummin"])
@pytest.mark.parametrize("axis", [1, 2, 3])
def test_accumulations(name, axis):
    def function(x):
        result = getattr(x, name)(axis)
        return result.values if name in ("cummax", "cummin") else result

    assert ("Scan" in primitives(lowered(function, (2, 3, 4, 5)))) == (axis > 1)


def test_the_geometry_of_a_scan():
    found = sc.analyze(nn.Sequential(nn.Conv1d(3, 3, 4, 2), Stepping(nn.GRU)), (1, 3, 40))
    assert (found.context, found.receptive_field, found.latency, found.period) == (((None, 2),), (None,), (2,), (2,))
    assert found.field_of((3,)) == ((0, 10),) and found.spoiled.all() and not found.global_layers
    assert "(unbounded, 2)" in str(found)
    backwards = sc.analyze(Lambda(lambda x: x.flip(-1).cumsum(-1).flip(-1)), (1, 1, 20))
    assert (backwards.context, backwards.latency) == (((0, None),), (None,))


def along_rows(cell):
    return Lambda(lambda x: cell(x[0].permute(2, 1, 0))[0].permute(2, 1, 0)[None])


@pytest.mark.parametrize("model", [along_rows(nn.LSTM(2, 3).double()), Lambda(lambda x: x.cumsum(-1).tanh())])
@pytest.mark.parametrize(
    ("symmetry", "verdict"),
    [
        (sc.Flip(-2), "proved"),
        (sc.Shift(1, 0), "proved"),
        (sc.Roll(2, 0), "proved"),
        (sc.Flip(-1), "refuted"),
        (sc.Shift(0, 1), "refuted"),
        (sc.Roll(0, 1), "refuted"),
        (sc.C4, "refuted"),
    ],
)
def test_a_scan_commutes_with_moves_of_the_other_axes_alone(model, symmetry, verdict):
    assert sc.check(model, sc.Equivariance(symmetry), (1, 2, 6, 6)).verdict == verdict


def test_sums_from_both_ends_commute_with_a_flip():
    model = Lambda(lambda x: x.cumsum(-1) + x.flip(-1).cumsum(-1).flip(-1))
    assert sc.prove(model, sc.Equivariance(sc.Flip(-1)), (1, 2, 40, 400)).verdict == "proved"


@pytest.mark.parametrize(("order", "verdict"), [(range(11), "proved"), ([0, 2, 1, *range(3, 11)], "refuted")])
def test_a_loop_over_single_frames(order, verdict):
    cell = nn.GRUCell(3, 4).double()

    def stepping(x):
        states = [None]
        for frame in order:
            states.append(cell(x[..., frame], states[-1]))
        return torch.stack(states[1:], -1)

    assert "Join" in primitives(lowered(stepping, SIGNAL))
    assert sc.check(Lambda(stepping), sc.Causal(), SIGNAL).verdict == verdict


def test_a_first_frame_that_is_resized_by_itself():
    def upsample(x):
        first, rest = (nn.functional.interpolate(part, scale_factor=2.0) for part in (x[:, :, 0], x[:, :, 1:]))
        return torch.cat([first[:, :, None], rest], 2)

    lowered(upsample, (1, 2, 5, 2, 3), stated=(2,))


def test_chunks_that_are_each_normalised_alone_have_a_latency():
    wide = nn.Conv1d(3, 3, 15).double()

    def chunked(x):
        y = wide(nn.functional.pad(x, (14, 0)))
        return torch.cat([nn.functional.group_norm(chunk, 1) for chunk in y.split(4, -1)], -1)

    assert sc.analyze(Lambda(chunked), (1, 3, 16)).latency == (3,)
    assert sc.analyze(nn.Sequential(nn.GroupNorm(1, 3), Lambda(chunked)).double(), (1, 3, 16)).latency == (None,)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="it needs oneDNN")
@pytest.mark.parametrize(("reverse", "has_biases"), [(False, True), (True, True), (False, False)])
@pytest.mark.parametrize("output", range(3))
def test_an_lstm_layer_as_exported_programs_call_it(reverse, has_biases, output):
    weights = [randn(*shape, seed=seed).float() for seed, shape in enumerate([(12, 2), (12, 3), (12,), (12,)])]
    weights = weights if has_biases else [*weights[:2], *map(torch.zeros_like, weights[:2])]
    states = [randn(1, 4, 3, seed=seed).float() for seed in (5, 6)]

    def layer(x):
        settings = reverse, [], 2, 3, 1, has_biases, False, False, False
        return torch.mkldnn_rnn_layer(x.float(), *weights, *states, *settings)[output]

    lowered(layer, (7, 4, 2), 1e-5, stated=(0,))
