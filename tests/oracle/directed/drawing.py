"""Random chains of layers on (1, CHANNELS, rows, time), and a claim about each."""

import math
from dataclasses import dataclass
from random import Random

import torch
from torch import nn
from torch.nn import functional as F

from tests.oracle.cases import Claim, Record

CHANNELS = 2


@dataclass(frozen=True, repr=False)
class Stage(Record):
    kind: str  # "conv", "sum", "rnn", "attention" or "spectrum"
    op: str = ""  # the padding's mode, the accumulation, the cell, the way to write the mask, or the window
    across: bool = False  # it runs along the rows, and not along time
    before: float = 0  # how far it pads or attends; a scan's is infinite on the side that it comes from
    after: float = 0
    step: int = 1  # a stride, the size of a mask's blocks, or a hop
    residual: bool = False


@dataclass(frozen=True, repr=False)
class Chain(Record):
    stages: tuple
    claim: Claim  # its symmetry is "shift", "roll" or "flip", and its offsets also tell which axis a flip reverses
    sides: tuple
    front_end: str = "pytorch"
    seed: int = 0

    def stride(self, axis):
        return math.prod(stage.step for stage in self.stages if stage.kind == "conv" and stage.across == (axis == 0))


class Applying(nn.Module):
    """One stage. Each works on (lines, CHANNELS, length), for all lines along its axis."""

    def __init__(self, stage):
        super().__init__()
        self.stage = stage
        if stage.kind == "rnn":
            both = stage.before == stage.after
            self.layer = getattr(nn, stage.op)(CHANNELS, CHANNELS // (1 + both), batch_first=True, bidirectional=both)
        elif stage.kind == "conv":
            self.layer = nn.Conv1d(CHANNELS, CHANNELS, stage.before + stage.after + stage.step, stage.step)
            self.layer.weight.data += self.layer.weight.data.flip(-1)
        elif stage.kind != "sum":
            self.layer = nn.Linear(CHANNELS, 3 * CHANNELS) if stage.kind == "attention" else nn.Conv1d(3, 3, 1)

    def forward(self, x):
        order = (0, 3, 1, 2) if self.stage.across else (0, 2, 1, 3)
        lines = x.permute(order)[0]
        y = getattr(self, self.stage.kind)(lines).tanh()
        return (lines + y if self.stage.residual else y)[None].permute(*map(order.index, range(4)))

    def conv(self, x):
        return self.layer(F.pad(x, (self.stage.before, self.stage.after), self.stage.op))

    def _turned(self, x):
        return x if self.stage.before else x.flip(-1)

    def sum(self, x):
        return self._turned(getattr(torch, self.stage.op)(self._turned(x), -1)) / 4

    def rnn(self, x):
        return self._turned(self.layer(self._turned(x).transpose(1, 2))[0].transpose(1, 2))

    def attention(self, x):
        query, key, value = self.layer(x.transpose(1, 2))[:, None].chunk(3, -1)
        stage, places = self.stage, torch.arange(x.shape[-1])
        lag = (places // stage.step)[:, None] - places // stage.step
        visible = (lag <= stage.before) & (lag >= -stage.after)
        if stage.op == "fused":
            return F.scaled_dot_product_attention(query, key, value, visible)[:, 0].transpose(1, 2)
        scores = query @ key.transpose(2, 3)
        if stage.op == "linear":
            return ((scores * visible) @ value)[:, 0].transpose(1, 2) / 4
        scores = scores - (places[:, None] - places).to(x.dtype) / 4 if stage.op == "biased" else scores
        return (scores.masked_fill(~visible, -math.inf).softmax(-1) @ value)[:, 0].transpose(1, 2)

    def spectrum(self, x):
        settings = {
            "n_fft": 4,
            "hop_length": self.stage.step,
            "window": getattr(torch, self.stage.op)(4, dtype=x.dtype),
        }
        z = torch.stft(x.flatten(0, 1), **settings, pad_mode="constant", return_complex=True)
        return torch.istft(z * self.layer(z.real**2 + z.imag**2).sigmoid(), **settings).unflatten(0, (-1, CHANNELS))


def model_of(chain):
    torch.manual_seed(chain.seed)
    return nn.Sequential(*map(Applying, chain.stages)).eval().requires_grad_(False)


def draw_stage(rng, front_end):
    pick = lambda *options: rng.choice(options)  # noqa: E731
    kind = pick("conv", "sum", "rnn", "attention", "attention", "attention", *["spectrum"] * (front_end == "pytorch"))
    stage = Stage(kind, across=rng.random() < 0.2, residual=rng.random() < 0.3)
    if kind == "conv":
        before, after = pick((0, 0), (1, 1), (1, 1), (2, 0), (0, 1))
        step = 1 if stage.residual or stage.across else pick(1, 1, 2)
        return Stage(kind, pick("constant", "constant", "circular"), stage.across, before, after, step, stage.residual)
    if kind == "attention":
        before, after = pick(
            (math.inf, 0), (2, 0), (1, 1), (1, 1), (2, 2), (0, 0), (3, 1), (0, math.inf), (math.inf, 1)
        )
        return stage.but(
            op=pick("fused", "filled", "biased", "linear"), before=before, after=after, step=pick(1, 1, 2, 3)
        )
    if kind == "spectrum":
        return Stage(kind, pick("hann_window", "hamming_window"), step=pick(1, 2))
    before, after = pick((math.inf, 0), (math.inf, 0), (0, math.inf), *[(math.inf, math.inf)] * (kind == "rnn"))
    sums = ("cumsum", "logcumsumexp")[: 1 + (front_end == "pytorch")]
    return stage.but(op=pick("RNN", "GRU", "LSTM") if kind == "rnn" else pick(*sums), before=before, after=after)


def draw_chain(seed, front_end):
    rng = Random(seed)
    stages = tuple(draw_stage(rng, front_end) for _ in range(rng.randint(1, 3)))
    chain = Chain(stages, Claim(rng.choice(["shift", "shift", "roll", "flip"])), (), front_end, seed)
    axis = rng.randrange(2)
    offsets = tuple(chain.stride(k) * rng.choice([1, 2, 3, -2, 6][: 2 + 3 * k]) * (k == axis) for k in range(2))
    region = rng.choice([{}, {}, {"interior": True}, {"margin": rng.choice([1, 2])}])
    sides = rng.choice([4, 6]), chain.stride(1) * rng.choice([12, 14, 18])
    return chain.but(claim=chain.claim.but(offsets=offsets, **region), sides=sides)
