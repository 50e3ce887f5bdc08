"""Layers that people write by hand, or in an unusual form, get the answers of the built-in ones."""

import random
from fractions import Fraction
from functools import partial

import numpy as np
import pytest

import symconv as sc
from tests.pytorch.lowering import Lambda, lowered, torch

nn, F = torch.nn, torch.nn.functional
SHAPE = (1, 2, 8, 8)


def insert_zeros(x):
    y = x.new_zeros(1, 2, 16, 15)
    y[..., 1::2, ::2] = x
    return y


def inverse_haar(x):
    y = x.new_zeros(1, 16, 16)
    y[:, ::2, ::2], y[:, 1::2, ::2], y[:, ::2, 1::2], y[:, 1::2, 1::2] = x[:, 0], x[:, 1], -x[:, 0], 3
    return y.unsqueeze(1)


def segnet(x):
    values, indices = F.max_pool2d(x.round(), (2, 3), return_indices=True)  # rounded, so that there are ties
    return F.max_unpool2d(values + 1, indices, (2, 3), output_size=x.shape)


def partial_convolution(x):
    ones = x.new_ones(1, 2, 3, 3)
    return F.conv2d(x, ones, padding=1) * 9 / F.conv2d(torch.ones_like(x), ones, padding=1)


def repeat_pixels(x):
    return x[:, :, :, None, :, None].expand(-1, -1, -1, 2, -1, 2).reshape(1, 2, 16, 16)


def attend_with_channels_first(x):
    tokens = x.flatten(2)
    return (tokens @ (tokens.mT @ tokens.tanh()).softmax(-1).mT).view(x.shape)


@pytest.mark.parametrize(
    ("forward", "stride", "period", "field"),
    [
        (insert_zeros, Fraction(1, 2), 1, 1),
        (inverse_haar, Fraction(1, 2), 1, 1),
        (segnet, 1, 3, 3),
        (partial_convolution, 1, 1, 3),
    ],
)
def test_geometry(forward, stride, period, field):
    lowered(forward, SHAPE)
    geometry = sc.analyze(Lambda(forward), SHAPE)
    assert (geometry.stride[1], geometry.period[1], geometry.receptive_field[1]) == (stride, period, field)


@pytest.mark.parametrize(
    "forward",
    [
        repeat_pixels,
        attend_with_channels_first,
        lambda x: F.interpolate(x, scale_factor=0.5, mode="bicubic", antialias=True),
    ],
)
def test_turns_are_proved(forward):
    lowered(forward, SHAPE)
    assert sc.prove(Lambda(forward), sc.Equivariance(sc.D4), SHAPE).verdict == "proved"


def wrap_in_nine_pieces(x):
    runs = (slice(-1, None), slice(None), slice(1))
    return torch.cat([torch.cat([x[..., rows, columns] for columns in runs], 3) for rows in runs], 2)


def wrap_in_place(x):
    y = F.pad(x, (1, 1, 1, 1))
    y[..., 0], y[..., -1] = y[..., -2], y[..., 1]
    y[..., 0, :], y[..., -1, :] = y[..., -2, :], y[..., 1, :]
    return y


@pytest.mark.parametrize("wrap", [wrap_in_nine_pieces, wrap_in_place])
def test_wrapping_both_axes_by_hand_is_circular_padding(wrap):
    lowered(wrap, SHAPE)
    model = Lambda(lambda x: F.max_pool2d(wrap(x), 3, 1))
    assert sc.analyze(model, SHAPE).receptive_field == (3, 3)
    assert sc.prove(model, sc.Equivariance(sc.Roll()), SHAPE).verdict == "proved"


def shuffle_pieces(x, seed):
    """Random pads, joins and writes of slices."""
    rng = random.Random(seed)

    def run(axis):
        start = rng.randrange(x.shape[axis])
        kept = slice(start, rng.randint(start + 1, x.shape[axis]), rng.choice([1, 1, 1, 2, 3]))
        return (slice(None),) * axis + (kept,)

    for _ in range(4):
        axis, step = rng.choice([2, 3]), rng.choice(["pad", "join", "join", "write", "crop"])
        if step == "pad":
            x = F.pad(x, [rng.randrange(2) for _ in range(4)], rng.choice(["constant", "replicate", "circular"]))
        elif step == "join":
            pieces = [x[run(axis)], x, x[run(axis)].flip(axis), x.roll(1, 5 - axis), torch.zeros_like(x[run(axis)])]
            x = torch.cat([x[run(axis)], *rng.sample(pieces, 2)], axis)
        elif step == "write":
            x, place = x.clone(), run(axis)
            x[place] = rng.choice([0, 2, x[place].flip(axis), x[place].neg()])
        else:
            x = x[run(axis)]
    return x


def test_joins_and_writes_of_slices_compute_what_pytorch_does():
    for seed in range(60):
        lowered(partial(shuffle_pieces, seed=seed), (1, 2, 5, 6))


def test_a_layer_on_packed_sequences_is_named_and_not_unrolled():
    cell = nn.GRU(2, 2).double()
    packed = Lambda(lambda x: cell(nn.utils.rnn.PackedSequence(x[0], torch.ones(50, dtype=torch.int64)))[0].data)
    with pytest.raises(sc.SymconvError, match="is a recurrent layer on packed sequences"):
        sc.analyze(packed, (1, 50, 2))


def test_an_image_with_its_channels_last_needs_no_batch():
    weight = torch.ones(1, 3, 3, 5).double()
    model = Lambda(lambda x: F.conv2d(x.permute(2, 0, 1), weight).permute(1, 2, 0))
    assert sc.analyze(model, (9, 9, 3)).receptive_field == (3, 5)


def test_a_module_may_take_tokens():
    lowered(lambda x: F.embedding(x.abs().long(), torch.arange(12.0).view(6, 2).double()).movedim(-1, 1), (1, 9))
    model = nn.Sequential(nn.Embedding(4, 2), Lambda(lambda x: x.cumsum(1).mT))
    result = sc.check(model, sc.Equivariance(sc.Flip()), (1, 8), dtype=int, bounds=(0, 3))
    assert result.verdict == "refuted"


def reuse_a_numpy_kernel(x):
    kernel = np.array([[[[5.0, 1, 1]], [[1, 1, 1]]]])
    first = F.conv2d(x, torch.from_numpy(kernel))
    kernel[...] = 1
    return first + F.conv2d(x, torch.from_numpy(kernel))


def grow_an_empty_result(x):
    y = x.new_empty(0)
    torch.neg(x.roll(1, -1), out=y)
    return torch.cat([x, y], 1)


@pytest.mark.parametrize(
    "forward",
    [
        lambda x: x.roll(1, -1) if x.is_contiguous() else -x,
        lambda x: x.roll(1, -1) if x.stride(-1) == 1 else -x,
        reuse_a_numpy_kernel,
        grow_an_empty_result,
    ],
)
def test_what_no_operator_shows_is_not_proved(forward):
    assert sc.check(Lambda(forward), sc.Equivariance(sc.Flip()), SHAPE).verdict == "refuted"


def test_arrays_gradients_and_their_flags_are_restored():
    def forward(x):
        model.calls += 1
        return model.layer.half().requires_grad_(False)(x.half())

    model = Lambda(forward)
    model.calls, model.layer = np.zeros(1), nn.Conv2d(2, 2, 1)
    weight = model.layer.weight
    weight.grad = torch.full_like(weight, 1 / 3)
    sc.search(model, sc.Equivariance(sc.Flip()), SHAPE, max_examples=2)
    assert model.calls == 0 and weight.requires_grad
    torch.testing.assert_close(weight.grad, torch.full_like(weight, 1 / 3), rtol=0, atol=0)


def test_buffers_that_grow_and_inputs_that_keep_state_are_restored():
    class Streaming(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("peaks", torch.empty(0))

        def forward(self, x, history):
            history.append(self.peaks.resize_(2).copy_(x.amax((0, 2, 3))))
            return x * len(history)

    model, history = Streaming(), []
    result = sc.search(model, sc.Equivariance(sc.Flip()), SHAPE, inputs={"history": history}, max_examples=3)
    assert (result.verdict, model.peaks.shape, history) == ("unknown", (0,), [])


def test_a_reshape_into_pixels_belongs_to_its_own_layer():
    shuffle = Lambda(lambda x: x.transpose(1, 2).reshape(1, 1, 16))
    graph = lowered(nn.Sequential(nn.Conv1d(2, 2, 3, padding=1), shuffle, nn.ReLU()), (1, 2, 8))
    assert [type(node.op).__name__ for node in graph.nodes if node.origin.name == "2"] == ["Pointwise"]


def test_a_crop_keeps_its_layer_when_the_next_joins_slices():
    crop, shift = Lambda(lambda x: x[..., :-1]), Lambda(lambda x: torch.cat([x[..., :1], x[..., :-1]], -1))
    graph = lowered(nn.Sequential(crop, shift), (1, 1, 8))
    assert [node.origin.name for node in graph.nodes[1:]] == ["0", "1"]


def within_blocks(x, size):
    return x.reshape(1, 1, -1, size).softmax(-1).reshape(x.shape)


def test_blocks_of_two_sizes_in_a_row():
    lowered(lambda x: within_blocks(within_blocks(x, 2), 3), (1, 1, 30))


def test_blocks_before_a_global_pool_have_no_stride():
    found = sc.analyze(Lambda(lambda x: within_blocks(x, 2).sigmoid().mean(-1)), (1, 1, 30))
    assert (found.stride, found.period) == ((1,), (2,))


def test_an_enlargement_by_expand_and_reshape_commutes_with_turns_through_the_next_layer():
    def enlarge(x):
        batch, channels, rows, columns = x.shape
        blocks = x[:, :, :, None, :, None].expand(-1, -1, -1, 2, -1, 2)
        return blocks.reshape(batch, channels, 2 * rows, 2 * columns).tanh()

    assert sc.prove(enlarge, sc.Equivariance(sc.D4), (1, 3, 300, 300)).verdict == "proved"


@pytest.mark.parametrize("shape", [(2, 8, 1, 1), (1, 4, 1, 5), (3, 2, 4, 5, 1)])
def test_a_pixel_shuffle_of_a_map_that_is_one_pixel_wide(shape):
    lowered(nn.PixelShuffle(2), shape, axes=(-2, -1))


def test_the_latency_of_taps_that_are_picked_from_a_wrapped_unfold_is_a_bound():
    def dilated(x):
        return F.pad(x, (4, 4), "circular").unfold(-1, 9, 1)[..., ::2].sum(-1)

    geometry = sc.analyze(Lambda(dilated), (1, 1, 6))
    assert geometry.latency[0] >= 4 and "latency" in geometry.upper_bounds
