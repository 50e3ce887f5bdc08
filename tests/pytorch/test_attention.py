"""Attention under a mask computes what PyTorch does, and reads just its band of keys."""

import math

import numpy as np
import pytest

import symconv as sc
from symconv.graph.bands import PAST, Band, Bound
from symconv.graph.primitives import Attend
from tests.pytorch.lowering import Lambda, lowered, randn, torch

nn, F = torch.nn, torch.nn.functional
SIGNAL, INF = (2, 12, 13), math.inf


def lag(n):
    return torch.arange(n)[:, None] - torch.arange(n)


def chunk(n, size=4):
    return torch.arange(n) // size


MASKS = {
    "tril": (lambda n: torch.ones(n, n, dtype=torch.bool).tril(), PAST),
    "not triu": (lambda n: torch.triu(torch.ones(n, n), 1) == 0, PAST),
    "compared": (lambda n: torch.arange(n).view(1, n) <= torch.arange(n).unsqueeze(1), PAST),
    "sliding": (lambda n: (lag(n) >= 0) & (lag(n) < 4), Band(Bound(-3), Bound(0))),
    "long": (lambda n: (lag(n) >= 0) & (lag(n) < 250), Band(Bound(-249), Bound(0))),
    "around": (lambda n: lag(n).abs() <= 2, Band(Bound(-2), Bound(2))),
    "future": (lambda n: torch.ones(n, n).triu_().bool(), Band(Bound(0), None)),
    "blocks": (lambda n: chunk(n)[:, None] == chunk(n), Band(Bound(0, 4), Bound(3, 4))),
    "block causal": (lambda n: chunk(n)[:, None] >= chunk(n), Band(None, Bound(3, 4))),
    "in a block": (lambda n: (chunk(n)[:, None] == chunk(n)).logical_and(lag(n) >= 0), Band(Bound(0, 4), Bound(0))),
    "left chunks": (lambda n: ((chunk(n, 3)[:, None] - chunk(n, 3)) // 2) == 0, Band(Bound(-3, 3), Bound(2, 3))),
    "dilated": (lambda n: (lag(n) >= 0) & (lag(n) <= 6) & (lag(n) % 2 == 0), Band(Bound(-6), Bound(0))),
}


def by_einsum(q, k, v, mask):
    scores = torch.einsum("bhid,bhjd->bijh", q, k).masked_fill(~mask[..., None], -INF)
    return torch.einsum("bijh,bhjd->bhid", scores.softmax(2), v)


def by_bmm(q, k, v, mask):
    b, h, n, d = q.shape
    scores = torch.bmm(q.reshape(-1, n, d), k.reshape(-1, n, d).transpose(1, 2)).view(b, h, n, n)
    scores += torch.zeros(n, n, dtype=q.dtype).masked_fill_(~mask, -INF).expand(b, 1, n, n)
    return torch.bmm(F.dropout(scores.view(-1, n, n).softmax(-1), 0.1, False), v.reshape(-1, n, d)).view(b, h, n, d)


def stabilised(q, k, v, mask):
    scores = q @ k.mT
    scores = (scores - scores.amax(-1, keepdim=True).detach()).masked_fill(~mask, torch.finfo(q.dtype).min)
    return (scores / 2).softmax(-1).masked_fill(~mask, 0) @ v


STYLES = {
    "fused": F.scaled_dot_product_attention,
    "fused, added": lambda q, k, v, mask: F.scaled_dot_product_attention(q, k, v, mask.double().log(), scale=0.3),
    "filled": lambda q, k, v, mask: (q @ k.mT / 2).masked_fill(~mask, -INF).softmax(-1) @ v,
    "where": lambda q, k, v, mask: torch.where(mask, (q @ k.mT).tanh() * 5, -INF).softmax(-1) @ v,
    "least": lambda q, k, v, mask: (q @ k.mT + (1 - mask.double()) * torch.finfo().min).softmax(-1) @ v,
    "transposed": lambda q, k, v, mask: (v.mT @ (k @ q.mT).mT.masked_fill(~mask, -INF).softmax(-1).mT).mT,
    "keys first": lambda q, k, v, mask: (v.mT @ (k @ q.mT).masked_fill(~mask.T, -INF).softmax(-2)).mT,
    "linear": lambda q, k, v, mask: (q @ k.mT * mask) @ v,
    "gains": lambda q, k, v, mask: (q @ k.mT * randn(2, 1, 1)).masked_fill(~mask, -INF).softmax(-1) @ v,
    "one key head": lambda q, k, v, mask: (q @ k[:, :1].mT).masked_fill(~mask, -INF).softmax(-1) @ v[:, :1],
    "einsum": by_einsum,
    "bmm": by_bmm,
    "stabilised": stabilised,
}


def attending(style, mask):
    """On (batch, 12, time): two heads of two features."""

    def function(x):
        q, k, v = x.mT.unflatten(-1, (3, 2, 2)).permute(2, 0, 3, 1, 4)
        return style(q, k, v, mask(x.shape[-1])).mT.flatten(1, 2)

    return Lambda(function)


def bands_in(graph):
    return [node.op.bands for node in graph.nodes if isinstance(node.op, Attend)]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("name", ["tril", "in a block", "dilated"])
def test_each_way_to_write_it(style, name):
    mask, band = MASKS[name]
    assert bands_in(lowered(attending(STYLES[style], mask), SIGNAL)) == [(band,)]


@pytest.mark.parametrize("name", MASKS)
def test_each_mask(name):
    mask, band = MASKS[name]
    assert bands_in(lowered(attending(STYLES["filled"], mask), SIGNAL)) == [(band,)]
    table = torch.tensor(mask(13).tolist())
    ((found,),) = bands_in(lowered(attending(STYLES["fused"], lambda n: table), SIGNAL))
    assert np.array_equal(found.mask(13, 13), band.mask(13, 13))


def alibi(n):
    return -torch.tensor([0.5, 0.25], dtype=torch.float64).view(2, 1, 1) * lag(n).abs()


def with_bias(bias):
    return lambda q, k, v, mask: (q @ k.mT + bias(q.shape[-2])).masked_fill(~mask, -INF).softmax(-1) @ v


def rotated(x):
    angles = torch.arange(x.shape[-2], dtype=x.dtype)[:, None] * torch.tensor([0.3], dtype=x.dtype)
    angles = torch.cat([angles, angles], -1)
    return x * angles.cos() + torch.cat([-x[..., 1:], x[..., :1]], -1) * angles.sin()


def turned(x):
    angles = torch.outer(torch.arange(x.shape[-2], dtype=x.dtype), torch.tensor([0.3], dtype=x.dtype))
    pairs = torch.view_as_complex(x.unflatten(-1, (1, 2)).contiguous())
    return torch.view_as_real(pairs * torch.polar(torch.ones_like(angles), angles)).flatten(-2)


POSITIONS = {
    "alibi": with_bias(alibi),
    "in the mask": lambda q, k, v, mask: STYLES["fused"](q, k, v, alibi(q.shape[-2]).masked_fill(~mask, -INF)),
    "rotary": lambda q, k, v, mask: STYLES["fused"](rotated(q), rotated(k), v, mask),
    "complex rotary": lambda q, k, v, mask: STYLES["fused"](turned(q), turned(k), v, mask),
    "retention": lambda q, k, v, mask: (q @ k.mT * (0.5 ** lag(q.shape[-2]).abs().double() * mask)) @ v,
}


@pytest.mark.parametrize("style", [*POSITIONS.values(), with_bias(lambda n: randn(2, 2, 13, 13))])
def test_positions(style):
    model = attending(style, MASKS["sliding"][0])
    assert bands_in(lowered(model, SIGNAL)) == [(MASKS["sliding"][1],)]
    assert sc.check(model, sc.Causal(), SIGNAL).proof.all_weights


class Layered(nn.Module):
    def __init__(self, layer, call):
        super().__init__()
        self.layer, self.call = layer, call
        self.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(40))

    def forward(self, x):
        return self.call(self, x.mT, x.shape[-1]).mT


def encoder(**options):
    layer = nn.TransformerEncoderLayer(12, 2, 8, batch_first=True, **options)
    return nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)


def square(n):
    return nn.Transformer.generate_square_subsequent_mask(n, dtype=torch.float64)


MODULES = {
    "weights": Layered(
        nn.MultiheadAttention(12, 3, batch_first=True), lambda m, x, n: m.layer(x, x, x, attn_mask=lag(n) < 0)[0]
    ),
    "buffer": Layered(
        nn.MultiheadAttention(12, 3, batch_first=True),
        lambda m, x, n: m.layer(x, x, x, attn_mask=m.mask[:n, :n], need_weights=False)[0],
    ),
    "hinted": Layered(encoder(), lambda m, x, n: m.layer(x, square(n), is_causal=True)),
    "detected": Layered(encoder(norm_first=True), lambda m, x, n: m.layer(x, square(n))),
    "sliding": Layered(encoder(), lambda m, x, n: m.layer(x, ~MASKS["sliding"][0](n))),
    "is_causal": Layered(None, lambda m, x, n: F.scaled_dot_product_attention(x, x, x, is_causal=True)),
}


@pytest.mark.parametrize("name", MODULES)
def test_pytorchs_own_layers(name):
    assert bands_in(lowered(MODULES[name], SIGNAL))
    assert sc.check(MODULES[name], sc.Causal(), SIGNAL).proof.all_weights


def test_a_mask_between_the_frames_of_a_video():
    def function(x):
        tokens, frame = x.flatten(2).mT, torch.arange(24) // 6
        return F.scaled_dot_product_attention(tokens, tokens, tokens, frame[:, None] >= frame).mT.reshape(x.shape)

    shape = (1, 3, 4, 2, 3)
    assert bands_in(lowered(function, shape)) == [(PAST, Band(None, None), Band(None, None))]
    assert bands_in(lowered(function, shape, stated=(2,))) == [(PAST,)]
    assert sc.analyze(Lambda(function), shape).latency == (0, None, None)
    assert sc.prove(Lambda(function), sc.Equivariance(sc.Flip(-1)), shape).verdict == "proved"


def filled(number, mask=MASKS["tril"][0], squash=lambda x: x):
    return attending(
        lambda q, k, v, mask: (squash(q) @ squash(k).mT).masked_fill(~mask, number).softmax(-1) @ v, mask
    ).double()


def test_the_least_float_hides_keys_and_the_proof_says_so():
    result = sc.check(filled(torch.finfo().min), sc.Causal(), SIGNAL)
    assert result.verdict == "proved" and "-3.4e+38" in result.reason and "no score passes 1e+29" in result.reason
    assert "score" not in sc.check(filled(-INF), sc.Causal(), SIGNAL).reason


def test_a_large_number_hides_keys_only_from_bounded_scores():
    model, x = filled(-1e9), randn(*SIGNAL) * 1e6
    changed = torch.cat([x[..., :5], -x[..., 5:]], -1)
    assert not torch.allclose(model(x)[..., :5], model(changed)[..., :5])
    result = sc.prove(model, sc.Causal(), SIGNAL)
    assert result.verdict == "unknown" and "mask of -1e+09 is finite" in result.reason

    def by_hand(x):
        return randn(2) * (x - x.mean(-1, keepdim=True)) / (x.std(-1, keepdim=True) + 1e-6)

    for squash in (torch.tanh, by_hand, lambda x: F.layer_norm(x, [2]) @ randn(2, 2), lambda x: F.normalize(x, dim=-1)):
        lowered(filled(-1e9, squash=squash), SIGNAL)
        assert sc.prove(filled(-1e9, squash=squash), sc.Causal(), SIGNAL).verdict == "proved"
    for squash in (
        lambda x: 1e5 * x.tanh(),
        lambda x: x / x[..., :1].square().sqrt(),
        lambda x: x / x.square().mean(-1, True),
    ):
        assert sc.prove(filled(-1e9, squash=squash), sc.Causal(), SIGNAL).verdict == "unknown"


@pytest.mark.parametrize(
    "model",
    [
        filled(-10.0),
        filled(0.0),
        filled(torch.finfo().min, lambda n: lag(n) > 0),  # the first query sees no key, and so gets the mean of all
        attending(lambda q, k, v, mask: ((q @ k.mT).softmax(-1) * mask) @ v, MASKS["tril"][0]),
        attending(lambda q, k, v, mask: (q @ k.mT).masked_fill(~mask, -INF).softmax(-2) @ v, MASKS["tril"][0]),
        attending(lambda q, k, v, mask: (q @ k.mT).masked_fill(~mask, -INF).tanh().softmax(-1) @ v, MASKS["tril"][0]),
        attending(lambda q, k, v, mask: ((q @ k.mT).masked_fill(~mask, -INF).softmax(-1) + 1) @ v, MASKS["tril"][0]),
        attending(
            lambda q, k, v, mask: ((q @ k.mT).masked_fill(~mask, -1e35) * mask).softmax(-1) @ v, MASKS["tril"][0]
        ),
        attending(lambda q, k, v, mask: (q @ k.mT + mask).softmax(-1) @ v, MASKS["tril"][0]),
        attending(STYLES["fused"], lambda n: lag(n) >= -1),
    ],
)
def test_masks_that_leak(model):
    lowered(model, SIGNAL)
    assert sc.check(model, sc.Causal(), SIGNAL).verdict == "refuted"


def test_a_query_that_sees_no_key_gives_zeros():
    model = attending(STYLES["fused"], lambda n: lag(n) > 0)
    assert bands_in(lowered(model, SIGNAL)) == [(Band(None, Bound(-1)),)]


def test_a_learned_mask_holds_for_its_weights_alone():
    model = Layered(
        nn.Linear(13, 13), lambda m, x, n: F.scaled_dot_product_attention(x, x, x, m.layer.weight.abs() > 0)
    )
    with torch.no_grad():
        model.layer.weight.tril_()
    assert not sc.prove(model.double(), sc.Causal(), SIGNAL).proof.all_weights


def test_the_geometry_of_a_band():
    found = sc.analyze(attending(STYLES["fused"], MASKS["left chunks"][0]), (1, 12, 30))
    assert (found.period, found.receptive_field, found.context, found.latency) == ((3,), (6,), ((3, 0),), (2,))
    assert found.spoiled.tolist() == [True] * 3 + [False] * 27


def interior(shift):
    return sc.Equivariance(sc.Shift(shift), interior=True)


@pytest.mark.parametrize(
    ("style", "name", "claim", "verdict"),
    [
        ("fused", "sliding", interior(1), "proved"),
        ("fused", "sliding", sc.Equivariance(sc.Shift(), interior=True), "proved"),
        ("fused", "sliding", sc.Equivariance(sc.Shift(2), margin=3), "proved"),
        ("fused", "sliding", sc.Equivariance(sc.Shift(2), margin=2), "refuted"),
        ("fused", "sliding", sc.Equivariance(sc.Shift(1)), "refuted"),
        ("fused", "sliding", sc.Equivariance(sc.Roll(1)), "refuted"),
        ("fused", "sliding", sc.Equivariance(sc.Flip(-1)), "refuted"),
        ("fused", "around", sc.Equivariance(sc.Flip(-1)), "proved"),
        ("fused", "blocks", sc.Equivariance(sc.Flip(-1)), "proved"),
        ("fused", "blocks", sc.Equivariance(sc.Shift(4)), "proved"),
        ("fused", "blocks", sc.Equivariance(sc.Roll(4)), "proved"),
        ("fused", "blocks", interior(2), "refuted"),
        ("fused", "dilated", interior(1), "proved"),
        ("fused", "tril", sc.Equivariance(sc.Shift(1)), "refuted"),
        ("alibi", "sliding", interior(3), "proved"),
    ],
)
def test_other_claims(style, name, claim, verdict):
    model = attending({**STYLES, **POSITIONS}[style], MASKS[name][0])
    assert sc.check(model, claim, (1, 12, 24)).verdict == verdict


TABLE = randn(50, 12)


def with_table(x):
    return x + TABLE[: x.shape[-1]].T


def with_sinusoids(x):
    n, rates = x.shape[-1], torch.tensor([1.0, 0.1, 0.01] * 2, dtype=x.dtype)
    table, places = x.new_zeros(n, 12), torch.arange(n, dtype=x.dtype).unsqueeze(1)
    table[:, 0::2], table[:, 1::2] = torch.sin(places * rates), torch.cos(places * rates)
    return x + table.T


def cumulative_norm(x):
    counts = torch.arange(x.shape[1], x.shape[1] * (x.shape[2] + 1), x.shape[1]).to(x).view(1, -1).expand(len(x), -1)
    mean, power = x.sum(1).cumsum(1) / counts, x.pow(2).sum(1).cumsum(1) / counts
    return (x - mean[:, None]) / (power - mean**2 + 1e-8).sqrt()[:, None]


def delayed_into_zeros(x):
    result = torch.zeros_like(x)
    result[..., 1:] = x[..., :-1]
    return result + x.cumsum(-1) / torch.ones_like(x).cumsum(-1)


ANY_LENGTH = {
    **{name: attending(STYLES["filled"], mask) for name, (mask, _) in MASKS.items()},
    **{name: attending(style, MASKS["sliding"][0]) for name, style in (STYLES | POSITIONS).items()},
    **{f"layer {name}": model for name, model in MODULES.items()},
    **{f.__name__: Lambda(f) for f in (with_table, with_sinusoids, cumulative_norm, delayed_into_zeros)},
}
ANY_LENGTH["cache"] = Lambda(lambda x: torch.cat([x.new_zeros(2, 12, 2), x], -1)[..., :-2])
ANY_LENGTH["embedded"] = Lambda(lambda x: x + F.embedding(torch.arange(x.shape[-1]) + 2, TABLE).T)
ANY_LENGTH["packed"] = Lambda(lambda x: x + (torch.arange(x.shape[-1]).diff(prepend=-torch.ones(1)) != 1).cumsum(0))
LATENCIES = {"around": 2, "future": None, "blocks": 3, "block causal": 3, "left chunks": 2}


@pytest.mark.parametrize("name", ANY_LENGTH)
def test_one_trace_serves_every_length(name):
    model, latency = ANY_LENGTH[name].double().eval(), LATENCIES.get(name, 0)
    if latency is not None:
        x, stream = randn(2, 12, 21), sc.stream(model, (2, 12, 4))
        pieces = [*map(stream.push, x.split([5, 1, 15], -1)), stream.flush()]
        np.testing.assert_allclose(np.concatenate(pieces, -1), model(x).detach(), atol=1e-9)
    result = sc.prove(model, sc.Causal(latency=latency or 0), (2, 12, None))
    assert (result.verdict == "proved") == (latency is not None), result


def test_a_wrong_hint_of_causality_is_not_trusted():
    layer, lag = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), torch.arange(6)[:, None] - torch.arange(6)

    def verdict(hidden):
        return sc.check(lambda x: layer(x, hidden, is_causal=True), sc.Causal(axis=1), (1, 6, 8)).verdict

    assert verdict(lag < 0) == "proved"
    assert sc.prove(lambda x: layer(x, lag > 0, is_causal=True), sc.Causal(axis=1), (1, 6, 8)).verdict == "unknown"
    assert verdict(lag > 0) == "refuted"


def test_a_mask_is_read_behind_a_shuffle_that_is_written_as_a_reshape():
    def attend_finely(x):
        tokens = x.transpose(1, 2).reshape(1, 1, -1, 1)
        mask = MASKS["block causal"][0](tokens.shape[2])
        return F.scaled_dot_product_attention(tokens, tokens, tokens, mask)[..., 0]

    lowered(Lambda(attend_finely), (1, 5, 9))
    assert sc.analyze(Lambda(attend_finely), (1, 5, 9), axes=(2,)).latency == (1,)
