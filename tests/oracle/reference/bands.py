"""Layers whose outputs each read one run of their input: scans, masked attention, windows, and a spectral gate."""

import numpy as np

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
FRAME = 4  # samples in a gate's transform
FAR = 64  # taps that stand for a run without an end


def ends(node, axis, positions):
    """The first and the last input that each output reads, with no boundary in the way. They may be infinite."""
    layer = node.layer
    if layer.kind != "windows" and axis != layer.axis % len(node.source.sides):
        return positions, positions
    if layer.kind == "gate":  # all frames that hold the output, less a Hann window's first tap, which is zero
        blind, hop = int(layer.op == "hann"), layer.block
        first, last = -((FRAME // 2 - 1 - positions) // hop), (positions + FRAME // 2 - blind) // hop
        return first * hop - FRAME // 2 + blind, last * hop + FRAME // 2 - 1
    before, after = (np.inf if blocks is None else blocks for blocks in layer.band or (0, 0))
    own = positions // layer.block
    return (own - before) * layer.block, (own + after + 1) * layer.block - 1


def taps(node, axis, positions):
    first, last = (end.clip(positions - FAR, positions + FAR).astype(int) for end in ends(node, axis, positions))
    index = first + np.arange((last - first).max(initial=0) + 1)[:, None]
    return index, 1.0 * (index <= last)


def visible(node, axis):
    """At a size, whether each output (row) reads each input (column)."""
    positions = np.arange(node.source.sides[axis])
    first, last = ends(node, axis, positions)
    return (first[:, None] <= positions) & (positions <= last[:, None])


def spoiled(node, x):
    """Of the outputs, given ``x`` for the inputs."""
    for axis, side in enumerate(node.source.sides):
        first, last = ends(node, axis, np.arange(side))
        lines = x.swapaxes(2 + axis, -1) @ visible(node, axis).T | (first < 0) | (last >= side)
        x = lines.swapaxes(2 + axis, -1)
    return x


def cosine_window(name, length):
    share = {"hann": 0.5, "hamming": 0.54}[name]
    return share - (1 - share) * np.cos(2 * np.pi * np.arange(length) / length)


def matrices(node):
    """A layer's own numbers: for each direction of a cell its two matrices, for attention three, or a gate's one."""
    layer, channels = node.layer, node.source.channels
    shapes = [(FRAME // 2 + 1,) * 2] if layer.kind == "gate" else [(channels, channels)] * 3
    if layer.op in GATES:
        rows = GATES[layer.op] * layer.filters
        shapes = [(rows, channels), (rows, layer.filters)] * (node.target.channels // layer.filters)
    rng = np.random.default_rng(layer.seed)
    return [rng.choice([k for k in range(-12, 13) if k], shape) / 16 for shape in shapes]


def sigmoid(x):
    return (1 + np.tanh(x / 2)) / 2


def recurrent(op, x, from_input, from_state):
    """The cells as PyTorch's manual gives them, without biases."""
    state = memory = np.zeros((*x.shape[:-2], from_state.shape[1]))
    states = []
    for step in np.moveaxis(x @ from_input.T, -2, 0):
        new, old = (np.split(part, GATES[op], -1) for part in (step, state @ from_state.T))
        if op == "RNN":
            state = np.tanh(new[0] + old[0])
        elif op == "GRU":
            reset, keep = sigmoid(new[0] + old[0]), sigmoid(new[1] + old[1])
            state = (1 - keep) * np.tanh(new[2] + reset * old[2]) + keep * state
        else:
            admit, keep, content, show = map(np.add, new, old)
            memory = sigmoid(keep) * memory + sigmoid(admit) * np.tanh(content)
            state = sigmoid(show) * np.tanh(memory)
        states.append(state)
    return np.stack(states, -2)


def directions(layer):
    """1 for a scan that runs forwards, and -1 for one that runs backwards."""
    return [sign for sign, blocks in zip((1, -1), layer.band, strict=True) if blocks is None]


def scan(node, x):
    op, own, parts = node.layer.op, iter(matrices(node)), []
    for sign in directions(node.layer):
        if op in GATES:
            y = recurrent(op, x[..., ::sign, :], next(own), next(own))
        else:
            y = {"cumsum": np.add, "cummax": np.maximum, "logcumsumexp": np.logaddexp}[op].accumulate(
                x[..., ::sign, :], -2
            )
        parts.append(y[..., ::sign, :])
    return np.concatenate(parts, -1)


def attention(node, x, mask):
    query, key, value = (x @ matrix for matrix in matrices(node))
    scores = np.tanh(query) @ np.tanh(key).swapaxes(-1, -2)  # bounded, so that no key is drowned out
    if node.layer.op == "linear":
        return (scores * mask) @ value / 4
    if node.layer.op == "biased":
        scores = scores - np.subtract.outer(*[np.arange(len(mask))] * 2) / 16
    shares = np.where(mask, np.exp(scores), 0)
    return shares @ value / shares.sum(-1, keepdims=True)


def gate(node, x):
    """A short-time transform, a gain for each bin from the frame's magnitudes, and the way back."""
    window, length = cosine_window(node.layer.op, FRAME), x.shape[-1]
    x = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(FRAME // 2,) * 2])
    total, envelope, (matrix,) = np.zeros(x.shape), np.zeros(x.shape[-1]), matrices(node)
    for frame in (slice(start, start + FRAME) for start in range(0, length + 1, node.layer.block)):
        bins = np.fft.rfft(x[..., frame] * window)
        total[..., frame] += np.fft.irfft(bins * sigmoid(np.tanh(abs(bins) ** 2) @ matrix)) * window
        envelope[frame] += window**2
    kept = slice(FRAME // 2, -FRAME // 2)
    return total[..., kept] / envelope[kept]


def apply(node, x):
    layer, axis = node.layer, node.layer.axis % len(node.source.sides)
    if layer.kind == "gate":
        return gate(node, x)
    if layer.kind == "windows":
        ndim, side = len(node.source.sides), layer.block
        split = x.reshape(*x.shape[:2], *(n for whole in x.shape[2:] for n in (whole // side, side)))
        order = 0, *range(2, 2 + 2 * ndim, 2), *range(3, 2 + 2 * ndim, 2), 1
        tokens = split.transpose(order)
        y = attention(node, tokens.reshape(-1, side**ndim, x.shape[1]), True)
        return y.reshape(tokens.shape).transpose(np.argsort(order)).reshape(x.shape)
    lines = np.moveaxis(x, (2 + axis, 1), (-2, -1))
    lines = scan(node, lines) if layer.kind == "scan" else attention(node, lines, visible(node, axis))
    return np.moveaxis(lines, (-2, -1), (2 + axis, 1))
