"""A stream's output, beside the reference's on the whole signal."""

import numpy as np

import symconv as sc
from tests.oracle.cases import every_layer
from tests.oracle.comparisons.tiles import enlarged
from tests.oracle.comparisons.values import TOLERANCES, is_precise, sample, with_numbers
from tests.oracle.reference.truth import close
from tests.oracle.renderings import model_shape, render, usage


def may_read_the_end(case):
    return any(
        layer.is_global
        or layer.kind == "local"
        or layer.band[1:] == (None,)
        or layer.chunks > 1
        or layer.crop
        or layer.mode == "circular"
        or (layer.padding == "same" and max(layer.stride, default=1) > 1)  # what it pads in front follows the length
        for layer in every_layer(case.layers)
    )


def compare_streams(case, counts):
    if not is_precise(case):
        return
    rng = np.random.default_rng(case.sides)
    axis = int(rng.integers(case.ndim))
    case, axis = enlarged(with_numbers(case), axis, rng), axis - case.ndim
    (x, whole), shape = sample(case), list(model_shape(case, case.sides))
    x = x.reshape(shape).astype(case.dtype)
    shape[axis] = int(rng.integers(1, 5))
    try:
        stream = sc.stream(render(case), shape, axis, **usage(case))
    except sc.SymconvError as error:
        counts["streams refused"] += 1
        if not may_read_the_end(case):
            yield "stream refused needlessly", f"at {shape} along {axis}: {error}"
        return
    counts["streams"] += 1
    side = x.shape[axis]
    for cuts in (range(shape[axis], side, shape[axis]), np.sort(rng.integers(side + 1, size=3))):
        found = np.concatenate([*map(stream.push, np.split(x, cuts, axis)), stream.flush()], axis)
        if found.size != whole.size or not close(whole, found.reshape(whole.shape), TOLERANCES[case.dtype]):
            yield "wrong stream", f"at {x.shape} along {axis}, cut at {list(cuts)}"
