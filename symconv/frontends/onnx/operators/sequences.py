"""Cumulative sums, recurrent layers and Fourier transforms."""

from functools import partial

import numpy as np

from symconv.frontends import tensors as T
from symconv.frontends.onnx.calls import Disputed, NodeCall, Translation
from symconv.frontends.onnx.operators.layout import as_padding
from symconv.frontends.tensors.scans import RecurrentKind
from symconv.graph.functions import Accumulation, Recurrent, Running

#: For each operator its cell, its activations by default, and where ONNX has each of PyTorch's gates.
_CELLS: dict[str, tuple[RecurrentKind, list[str], list[int]]] = {
    "RNN": ("rnn_tanh", ["Tanh"], [0]),
    "GRU": ("gru", ["Sigmoid", "Tanh"], [1, 0, 2]),
    "LSTM": ("lstm", ["Sigmoid", "Tanh", "Tanh"], [0, 2, 3, 1]),
}


def _cumulative(op: Accumulation, call: NodeCall) -> T.Traced:
    x, (axis,), reverse = call.x, np.ravel(call.setting(1, "axis")).tolist(), bool(call.attribute("reverse"))
    if call.attribute("exclusive"):
        idle, step = [0] * (x.ndim - x.axis(axis) - 1), -1 if reverse else 1
        x = T.pad(x, [step, *idle], [-step, *idle], fill=Running(op).start)
    return T.accumulate(x, op, axis, reverse=reverse)


def _gates(weights: T.Constant, way: int, order: list[int], half: int | None = None) -> T.Constant:
    """The weights of one direction, or one ``half`` of its biases, with the gates in PyTorch's order."""
    own = weights.row(way)
    own = own if half is None else own.reshape((2, own.shape[0] // 2)).row(half)
    return T.Constant(own.shape, lambda: own.load().reshape(len(order), -1)[order].reshape(own.shape), own.learned)


def _state(state: T.Array | None, axis: int, way: int) -> T.Array | None:
    if isinstance(state, T.Constant):
        return as_padding(state.transpose([axis, 1 - axis, 2]).row(way))
    return state and T.select(state, axis, way)


def _recurrent(call: NodeCall) -> list[T.Traced]:
    name, layout, direction = call.node.op_type, call.attribute("layout", 0), call.attribute("direction", "forward")
    ways = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
    x, (kind, usual, order) = call.x if layout else T.moveaxis(call.x, 0, 1), _CELLS[name]
    named = [word.decode() for word in call.attribute("activations", [])] or usual * len(ways)
    is_rectified = name == "RNN" and set(named) == {"Relu"}
    # An RNN's default names two activations, however many directions it has.
    if (named[: len(usual) * len(ways)] != usual * len(ways) and not is_rectified) or call.attribute("input_forget"):
        raise T.Unsupported("has gates or activations of its own")
    if call.optional(7) is not None or any(n != x.shape[1] for n in call.setting(4, "sequence_lens", ())):
        raise T.Unsupported("has peepholes, or sequences of several lengths")
    inputs, own, biases = call.weights(1), call.weights(2), call.optional_weights(3)
    if call.attribute("hidden_size", own.shape[-1]) != own.shape[-1] or own.shape[0] != len(ways):
        raise T.Misfit(f"weights of shape {own.shape} do not fit its hidden size or its directions")
    resets_first = name == "GRU" and not call.attribute("linear_before_reset")
    cell, results = (
        Recurrent("rnn_relu" if is_rectified else kind, x.shape[-1], own.shape[-1], resets_first=resets_first),
        [],
    )
    states = [call.optional(position) for position in (5, 6)[: cell.carry // cell.hidden]]
    for way, reverse in enumerate(ways):
        weights = [_gates(inputs, way, order), _gates(own, way, order)]
        halves = [biases and _gates(biases, way, order, half) for half in (0, 1)]
        first = [_state(state, layout, way) for state in states]
        results.append(T.recur(x, cell, [*weights, *halves], first, reverse=reverse))
    steps = T.stack([y for y, _ in results], 2)
    last = T.split(T.stack([carry for _, carry in results], layout), -1, [cell.hidden] * len(states))
    return [steps if layout else T.moveaxis(steps, 0, 2), *last]


def _signal(x: T.Traced) -> T.Traced | T.Complex:
    return T.squeeze(x, [-1]) if x.shape[-1] == 1 else T.Complex.from_pairs(x)


def _stft(call: NodeCall) -> T.Traced:
    x, (hop,), window = _signal(call.x), np.ravel(call.setting(1, "frame_step")).tolist(), call.optional(2)
    if isinstance(window, T.Traced):
        raise T.Unsupported("takes its window from the input")
    (size,) = np.ravel(call.setting(3, "frame_length", window and window.shape)).tolist()
    onesided = call.attribute("onesided", 1)
    if call.x.ndim != 3 or (window and window.shape != (size,)) or isinstance(x, T.Complex):
        raise Disputed("has a complex signal, or a window of another length than its frames")
    frames = T.Frames(hop, window or T.Constant.of(1.0).expand((size,)))
    return T.moveaxis(T.stft(x, frames, T.Waves(size, size // 2 + 1 if onesided else size)).pairs(), 1, 2)


def _dft(call: NodeCall) -> T.Traced:
    axis = call.x.axis(call.setting(2, "axis", 1 if call.opset < 20 else -2))
    inverse, onesided, x = bool(call.attribute("inverse")), call.attribute("onesided"), call.x
    to_real = inverse and onesided
    (size,) = np.ravel(call.setting(1, "dft_length", 2 * (x.shape[axis] - 1) if to_real else x.shape[axis])).tolist()
    if axis == x.ndim - 1 or (onesided and x.shape[-1] != 1 + inverse):
        raise Disputed("transforms the parts of its numbers, or keeps one side of a complex signal's spectrum")
    if to_real and x.shape[axis] != size // 2 + 1:
        raise Disputed("is given another number of frequencies than its length has")
    waves, idle = T.Waves(size, size // 2 + 1 if onesided else size, 1 / size if inverse else 1, inverse), [0] * x.ndim
    after = [(waves.bins if to_real else size) - x.shape[axis], *idle[axis + 1 :]]
    z = _signal(T.pad(x, idle[axis:], after))
    if to_real and isinstance(z, T.Complex):
        return T.unsqueeze(T.fourier_to_real(z, axis, waves), -1)
    return T.fourier(z, axis, waves).pairs()


TRANSLATIONS: dict[str, Translation] = {
    **dict.fromkeys(_CELLS, _recurrent),
    "CumProd": partial(_cumulative, "prod"),
    "CumSum": partial(_cumulative, "sum"),
    "DFT": _dft,
    "STFT": _stft,
}
