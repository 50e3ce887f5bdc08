"""Convolutions and pools."""

from collections.abc import Sequence
from functools import partial
from typing import Literal, NamedTuple

from symconv.frontends import tensors as T
from symconv.frontends.onnx.calls import Disputed, NodeCall, Translation
from symconv.sizes import assume_wide, is_open, larger

_SAME = ("SAME_UPPER", "SAME_LOWER")


class _Window(NamedTuple):
    """A node's window along each spatial axis; ``spans`` count the gaps of a dilation too."""

    sides: Sequence[int]
    size: Sequence[int]
    spans: Sequence[int]
    stride: Sequence[int]
    dilation: Sequence[int]
    auto_pad: str
    pads: Sequence[int]

    def halves(self, totals: Sequence[int]) -> list[int]:
        """Pads that add up to ``totals``, with the odd pixel at the end that ``auto_pad`` names."""
        small, large = [total // 2 for total in totals], [total - total // 2 for total in totals]
        return small + large if self.auto_pad == "SAME_UPPER" else large + small


def _window(call: NodeCall, size: Sequence[int]) -> _Window:
    x, count = call.x, len(size)
    if x.ndim != count + 2:
        raise T.Misfit(f"a window of {count} axes is given a tensor of shape {x.shape}")
    stride, dilation = (call.attribute(name) or [1] * count for name in ("strides", "dilations"))
    auto_pad, pads = call.attribute("auto_pad") or "NOTSET", call.attribute("pads") or [0] * 2 * count
    is_valid = (
        auto_pad in ("NOTSET", "VALID", *_SAME)
        and list(call.attribute("kernel_shape", size)) == list(size)
        and len(pads) == 2 * count == 2 * len(stride)
        and min(*size, *stride, *dilation) > 0
        and min(pads) >= 0
        and (auto_pad == "NOTSET" or not any(pads))
    )
    if not is_valid:
        raise Disputed("has settings that the specification does not allow")
    spans = [d * (k - 1) + 1 for k, d in zip(size, dilation, strict=True)]
    return _Window(x.shape[2:], size, spans, stride, dilation, auto_pad, pads)


def _sliding_pads(window: _Window) -> Sequence[int]:
    if window.auto_pad not in _SAME:
        return window.pads
    totals = [k - 1 - (n - 1) % s for n, k, s in zip(window.sides, window.spans, window.stride, strict=True)]
    # ONNX Runtime halves a negative amount and crops by that, where TensorFlow and the reference pad by none.
    if any(total < (-1 if window.auto_pad == "SAME_UPPER" else -2) for total in totals):
        raise Disputed(f"has auto_pad={window.auto_pad} and a stride longer than its window")
    return window.halves([larger(total, 0) for total in totals])


def _transposed_pads(call: NodeCall, window: _Window) -> list[int]:
    """What the full output loses at each end."""
    count = len(window.size)
    extra, target = call.attribute("output_padding") or [0] * count, call.attribute("output_shape")
    if any(not 0 <= e < max(s, d) for e, s, d in zip(extra, window.stride, window.dilation, strict=True)):
        raise Disputed("has an output padding as long as its stride")
    full = [s * (n - 1) + k + e for n, k, s, e in zip(window.sides, window.spans, window.stride, extra, strict=True)]
    pads = window.pads
    if target or window.auto_pad in _SAME:
        target = target[-count:] if target else [n * s for n, s in zip(window.sides, window.stride, strict=True)]
        totals = [whole - size for whole, size in zip(full, target, strict=True)]
        # Opset 1 puts the odd pixel at one end in its formula, and at the other in its words.
        is_unclear = call.opset < 11 and call.attribute("output_shape") and any(total % 2 for total in totals)
        if any(total < 0 for total in totals) or is_unclear:
            raise Disputed(f"asks for an output of {tuple(target)} where its windows give {tuple(full)}")
        pads = window.halves(totals)
    return [*pads[:count], *(pad - e for pad, e in zip(pads[count:], extra, strict=True))]


def _settings(call: NodeCall, window: _Window, pads: Sequence[int]) -> T.Sliding:
    """The keywords that windows of traced tensors take. The layer's description learns them too."""
    count, graph = len(window.size), call.x.graph
    described = (("kernel", window.size, 0), ("stride", window.stride, 1), ("dilation", window.dilation, 1))
    words = [
        f"{name} {values[0] if len(set(values)) == 1 else tuple(values)}"
        for name, values, idle in (*described, ("padding", pads, 0))
        if not is_open(values) and set(values) != {idle}
    ]
    graph.origin = graph.origin._replace(settings=", ".join(words))
    return {"stride": window.stride, "dilation": window.dilation, "before": pads[:count], "after": pads[count:]}


def _convolution(call: NodeCall) -> T.Traced:
    weights = call.weights(1)
    window = _window(call, weights.shape[2:])
    settings = _settings(call, window, _sliding_pads(window))
    return T.convolution(call.x, weights, call.optional_weights(2), groups=call.attribute("group", 1), **settings)


def _transposed_convolution(call: NodeCall) -> T.Traced:
    weights = call.weights(1)
    window = _window(call, weights.shape[2:])
    settings = _settings(call, window, _transposed_pads(call, window))
    return T.transposed_convolution(
        call.x, weights, call.optional_weights(2), groups=call.attribute("group", 1), **settings
    )


def _pool(op: Literal["max", "mean", "sum"], call: NodeCall, x: T.Traced | None = None) -> T.Traced:
    window = _window(call, call.attribute("kernel_shape"))
    pads, ceil_mode = _sliding_pads(window), bool(call.attribute("ceil_mode"))
    counts_padding = bool(call.attribute("count_include_pad"))
    if window.auto_pad in _SAME and window.spans != list(window.size):
        raise Disputed("has both auto_pad and a dilation")
    for axis, (side, span, stride) in enumerate(zip(window.sides, window.spans, window.stride, strict=True)):
        before, after = pads[axis :: len(window.size)]
        steps, rest = divmod(side + before + after - span, stride)
        assume_wide(steps + 1)
        if ceil_mode and window.auto_pad == "VALID" and rest:
            raise Disputed("has both auto_pad and ceil_mode")
        if ceil_mode and counts_padding and window.dilation[axis] > 1 and rest:
            raise Disputed("counts the padding of a dilated window that ceil_mode lets overhang")
        if before >= span or steps * stride >= side + before or (window.dilation[axis] > side and before + after):
            raise Disputed("may have a window that holds nothing but padding")
    return T.pool(
        x or call.x,
        op,
        window.size,
        ceil_mode=ceil_mode and window.auto_pad == "NOTSET",
        count_include_pad=counts_padding,
        **_settings(call, window, pads),
    )


def _lp_pool(call: NodeCall) -> T.Traced:
    power = call.attribute("p", 2)
    powers = T.elementwise("pow", T.elementwise("abs", call.x), power)
    return T.elementwise("pow", _pool("sum", call, powers), 1 / power)


TRANSLATIONS: dict[str, Translation] = {
    "AveragePool": partial(_pool, "mean"),
    "Conv": _convolution,
    "ConvTranspose": _transposed_convolution,
    "LpPool": _lp_pool,
    "MaxPool": partial(_pool, "max"),
}
