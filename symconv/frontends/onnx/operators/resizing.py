"""Resize, and Upsample before it."""

import math
from fractions import Fraction

import numpy as np
from onnx import helper

from symconv import limits
from symconv.frontends import tensors as T
from symconv.frontends.onnx.calls import Disputed, NodeCall, Translation
from symconv.frontends.onnx.runtime import run_node
from symconv.graph.interpolation import (
    CEILING,
    FLOOR,
    LINEAR,
    Sampling,
    assume_floor_is_exact,
    cubic,
    half_pixel,
    open_table,
)
from symconv.graph.open_tables import OpenTable, SamplingGrid
from symconv.sizes import assume_exact, fraction, is_open

_HALF = Fraction(1, 2)
_LARGEST_DENOMINATOR = 10_000
#: The kernel that picks the nearest pixel, and what to add to the position first.
_ROUNDINGS = {
    "floor": (FLOOR, Fraction(0)),
    "ceil": (CEILING, Fraction(0)),
    "round_prefer_ceil": (FLOOR, _HALF),
    "round_prefer_floor": (CEILING, -_HALF),
}


def _resize(call: NodeCall) -> T.Traced:
    x, is_old = call.x, call.opset < 11
    mode = call.attribute("mode", "nearest")
    coordinates = "asymmetric" if is_old else call.attribute("coordinate_transformation_mode", "half_pixel")
    if coordinates == "tf_crop_and_resize" or (coordinates == "tf_half_pixel_for_nn" and mode != "nearest"):
        raise T.Unsupported(f"resizes with {coordinates}")
    antialias, stays_inside = call.attribute("antialias"), call.attribute("exclude_outside")
    if antialias and not (stays_inside and mode != "nearest" and coordinates in ("half_pixel", "pytorch_half_pixel")):
        raise T.Unsupported("resizes with antialias, but not between pixel centres with exclude_outside")
    if stays_inside and mode == "cubic" and not antialias:
        raise T.Unsupported("resizes with exclude_outside but no antialias")
    call.attribute("extrapolation_value")  # only crops reach outside
    kernel, offset = {
        "nearest": _ROUNDINGS["floor" if is_old else call.attribute("nearest_mode", "round_prefer_floor")],
        "linear": (LINEAR, Fraction(0)),
        "cubic": (cubic(call.attribute("cubic_coeff_a", -0.75)), Fraction(0)),
    }[mode]
    x.graph.origin = x.graph.origin._replace(settings=f"{mode}, {coordinates}")
    if x.graph.is_open and mode != "nearest" and not antialias and (tables := _open_tables(call, mode, coordinates)):
        return T.resample(x, tables)
    targets = _targets(call)
    copies = any if antialias else all  # with antialias, ONNX Runtime decides for each axis alone
    if (kept := [size == x.shape[axis] for axis, (scale, size) in targets.items() if scale != 1]) and copies(kept):
        raise Disputed("scales by so little that ONNX Runtime copies the input")
    samplings: list[Sampling | None] = [None] * x.ndim
    for axis, (scale, size) in targets.items():
        side = x.shape[axis]
        if size < 1:
            raise T.Misfit(f"a scale of {scale} leaves nothing of an axis of size {side}")
        start, second = (_position(coordinates, i, scale, side, size) + offset for i in (0, 1))
        sampling = Sampling(size, second - start, start, kernel, coordinates == "align_corners")
        if mode == "nearest":
            _check_picks(call, sampling, scale, side, size)
        if scale != 1:
            if antialias and start != (1 / scale - 1) / 2:
                raise T.Unsupported("resizes with antialias to a single pixel")
            samplings[axis] = half_pixel(size, 1 / scale, kernel) if antialias else sampling
    return (T.antialias if antialias else T.resize)(x, samplings)


def _open_tables(call: NodeCall, mode: str, coordinates: str) -> list[OpenTable | None] | None:
    """For a smooth resizing by a step that depends on open sizes, along every axis that it changes."""
    x, sizes, corners = call.x, call.setting(3, "sizes"), coordinates == "align_corners"
    if call.attribute("axes") or call.attribute("keep_aspect_ratio_policy", "stretch") != "stretch":
        return None
    if not (corners or (sizes and coordinates in ("half_pixel", "pytorch_half_pixel"))):
        return None
    sizes = sizes or [size for _, size in _targets(call).values()]
    kernel = f"{mode} {call.attribute('cubic_coeff_a', -0.75)}"
    tables = [open_table(side, size, kernel, corners=corners) for side, size in zip(x.shape, sizes, strict=True)]
    changed = [axis for axis, table in enumerate(tables) if table is None and x.shape[axis] != sizes[axis]]
    if not any(tables) or any(not is_open([x.shape[axis]]) or sizes[axis] == 1 for axis in changed):
        return None
    return [
        OpenTable(sizes[axis], SamplingGrid.CELLS, kernel) if axis in changed else own
        for axis, own in enumerate(tables)
    ]


def _targets(call: NodeCall) -> dict[int, tuple[Fraction, int]]:
    """The scale and the new size of each axis that the node names."""
    x = call.x
    axes = [x.axis(axis) for axis in call.attribute("axes", range(x.ndim))]
    policy = call.attribute("keep_aspect_ratio_policy", "stretch")
    if sizes := call.setting(3, "sizes"):
        scales = [fraction(size, x.shape[axis]) for axis, size in zip(axes, sizes, strict=True)]
        if policy != "stretch":
            if min(call.attribute("axes", [0])) < 0:
                raise Disputed("keeps the aspect ratio of negative axes, which ONNX Runtime leaves as they are")
            scales = [{"not_larger": min, "not_smaller": max}[policy](scales)] * len(axes)
        if any(scale.numerator * x.shape[axis] % scale.denominator for axis, scale in zip(axes, scales, strict=True)):
            raise Disputed("keeps an aspect ratio that whole pixels cannot")
    else:
        scales = [meant_scale(scale) for scale in call.setting(1 if call.opset < 11 else 2, "scales")]
        for axis, scale in zip(axes, scales, strict=True):
            if is_open([x.shape[axis]]) and (scale == 1 or assume_floor_is_exact(x.shape[axis], scale, 1)):
                continue
            if int(np.float32(scale) * np.float32(x.shape[axis])) != math.floor(scale * x.shape[axis]):
                raise Disputed("has an output size that depends on the rounding of its scale")
    return {
        axis: (scale, scale.numerator * x.shape[axis] // scale.denominator)
        for axis, scale in zip(axes, scales, strict=True)
    }


def meant_scale(scale: float) -> Fraction:
    """The fraction that was rounded to this float32."""
    simple = Fraction(scale).limit_denominator(_LARGEST_DENOMINATOR)
    return simple if np.float32(simple) == np.float32(scale) else Fraction(scale)


def _position(coordinates: str, index: int, scale: Fraction, side: int, size: int) -> Fraction:
    """Where output ``index`` lies in the input."""
    centred = (index + _HALF) / scale - _HALF
    if coordinates == "align_corners":
        return fraction(index * (side - 1), max(size - 1, 1)) if index else Fraction(0)
    if coordinates == "half_pixel_symmetric":
        return centred + Fraction(int(side * scale.numerator - size * scale.denominator), 2 * scale.numerator)
    return {
        "asymmetric": index / scale,
        "half_pixel": centred,
        "pytorch_half_pixel": centred if size > 1 else index / scale,
        "tf_half_pixel_for_nn": centred + _HALF,
    }[coordinates]


def _picks(sampling: Sampling, count: int) -> np.ndarray:
    """The pixels that the first outputs of a nearest resize read, before they are kept inside."""
    unit = math.lcm(sampling.step.denominator, sampling.start.denominator)
    positions = (np.arange(count) * float(sampling.step * unit) + float(sampling.start * unit)) / unit
    return np.floor(positions) if sampling.kernel is FLOOR else np.ceil(positions)


def _divides_exactly(call: NodeCall, scale: Fraction, side: int) -> bool:
    """Whether ONNX Runtime finds each place on a border between pixels exactly. The others are too far from one.

    It divides by the scale in float32 (see its upsamplebase.h), but for three cases: it works from the two sides for
    corners, adds a rounded offset to centre a fractional output, and before opset 11 rounds up when it shrinks.
    """
    coordinates = call.attribute("coordinate_transformation_mode") if call.opset >= 11 else None
    if coordinates == "align_corners" or (call.opset < 11 and scale < 1 and scale.numerator > 1):
        return False
    is_centred = coordinates == "half_pixel_symmetric" and side * scale.numerator % scale.denominator
    return not is_centred and Fraction(float(np.float32(scale))) == scale


def _check_picks(call: NodeCall, sampling: Sampling, scale: Fraction, side: int, size: int) -> None:
    """On the border between two pixels, the rounding of float32 may pick the other one. So ask ONNX Runtime."""
    if scale == 1 and _picks(sampling, 1)[0]:
        raise Disputed("moves an axis that it does not resize")
    if sampling.step.numerator == 1 and sampling.step.denominator.bit_count() == 1:
        assume_exact(size if scale != 1 else 0, 2**23)
        return
    if is_open([side]) and _divides_exactly(call, scale, side):
        assume_exact(side, 2**20 // scale.numerator)
        return
    limits.refuse_above(limits.PERIOD * 16, max(side, size), "the side of a resized map", "Use a smaller shape.")
    target = {"sizes": np.array([size])} if call.setting(3, "sizes") else {"scales": np.array([scale], np.float32)}
    names = ["x", "scales"] if call.opset < 11 else ["x", "", *([""] if "sizes" in target else []), *target]
    probe = helper.make_node("Resize", names, ["picks"])
    probe.attribute.extend(entry for entry in call.node.attribute if entry.name.endswith("_mode"))
    (picks,) = run_node(probe, 10 if call.opset < 11 else 19, {"x": np.arange(side, dtype=np.float32), **target})
    if not np.array_equal(picks, _picks(sampling, size).clip(0, side - 1)):
        raise Disputed("picks other pixels in ONNX Runtime than in exact arithmetic")


TRANSLATIONS: dict[str, Translation] = {"Resize": _resize, "Upsample": _resize}
