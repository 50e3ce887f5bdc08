"""Scans, attention and short-time spectra in PyTorch."""

import math

import torch
from torch import nn

from tests.oracle.reference import bands


def cosine_window(name, length, x):
    return getattr(torch, f"{name}_window")(length, dtype=x.dtype)


def spectrum(layer, x):
    length, mode = layer.size[-1], "constant" if layer.mode == "zeros" else layer.mode
    options = {"window": cosine_window(layer.op, length, x), "center": layer.padding != "valid", "pad_mode": mode}
    bins = torch.stft(x.flatten(0, -2), length, layer.step(-1), return_complex=True, **options)
    return (bins.abs() ** 2 / 4).unflatten(0, x.shape[:-1]).movedim(-2, 2).flatten(1, 2)


class Banded(nn.Module):
    """A layer of one of the banded kinds, each of which has a method of its name."""

    def __init__(self, node):
        super().__init__()
        self.layer = layer = node.layer
        own = [torch.tensor(matrix) for matrix in bands.matrices(node)]
        if layer.op in bands.GATES:
            options = {"bias": False, "batch_first": True, "bidirectional": layer.band == (None, None)}
            self.cell = getattr(nn, layer.op)(node.source.channels, layer.filters, **options)
            self.cell.load_state_dict(dict(zip(self.cell.state_dict(), own, strict=True)))
        elif layer.kind != "scan":
            self.matrices = nn.ParameterList(own)

    def forward(self, x):
        if self.layer.kind in ("gate", "windows"):
            return getattr(self, self.layer.kind)(x)
        lines = x.movedim((self.layer.axis, 1), (-2, -1))
        y = getattr(self, self.layer.kind)(lines.flatten(0, -3))
        return y.unflatten(0, lines.shape[:-2]).movedim((-2, -1), (self.layer.axis, 1))

    def scan(self, x):
        op, is_backwards = self.layer.op, bands.directions(self.layer) == [-1]
        x = x.flip(1) if is_backwards else x
        y = self.cell(x) if op in bands.GATES else getattr(torch, op)(x, 1)
        y = y[0] if isinstance(y, tuple) else y
        return y.flip(1) if is_backwards else y

    def attention(self, x):
        layer, places = self.layer, torch.arange(x.shape[1])
        before, after = (math.inf if blocks is None else blocks for blocks in layer.band)
        lag = (places // layer.block)[:, None] - places // layer.block
        visible = (lag <= before) & (lag >= -after)
        query, key, value = self.projected(x)
        if layer.op == "fused":
            return nn.functional.scaled_dot_product_attention(query, key, value, visible, scale=1)
        scores = query @ key.transpose(1, 2)
        if layer.op == "linear":
            return (scores * visible) @ value / 4
        if layer.op == "biased":
            scores = scores - (places[:, None] - places).to(x.dtype) / 16
        return scores.masked_fill(~visible, -math.inf).softmax(-1) @ value

    def projected(self, x):
        query, key, value = (x @ matrix for matrix in self.matrices)
        return query.tanh(), key.tanh(), value

    def windows(self, x):
        side, ndim = self.layer.block, x.ndim - 2
        split = x.reshape(*x.shape[:2], *(n for whole in x.shape[2:] for n in (whole // side, side)))
        order = 0, *range(2, 2 + 2 * ndim, 2), *range(3, 2 + 2 * ndim, 2), 1
        tokens = split.permute(order)
        query, key, value = self.projected(tokens.reshape(-1, side**ndim, x.shape[1]))
        if self.layer.op == "fused":
            y = nn.functional.scaled_dot_product_attention(query, key, value, scale=1)
        else:
            y = torch.einsum("wqk,wkc->wqc", torch.einsum("wqc,wkc->wqk", query, key).softmax(-1), value)
        return y.reshape(tokens.shape).permute(*map(order.index, range(len(order)))).reshape(x.shape)

    def gate(self, x):
        settings = bands.FRAME, self.layer.block, bands.FRAME, cosine_window(self.layer.op, bands.FRAME, x)
        bins = torch.stft(x.flatten(0, -2), *settings, pad_mode="constant", return_complex=True)
        gains = ((bins.real**2 + bins.imag**2).tanh().mT @ self.matrices[0]).sigmoid().mT
        return torch.istft(bins * gains, *settings).unflatten(0, x.shape[:-1])
