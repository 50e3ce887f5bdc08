"""A tile plan's output, beside the reference's on the whole image."""

import numpy as np

import symconv as sc
from tests.oracle.cases import every_layer
from tests.oracle.comparisons.values import TOLERANCES, is_precise, sample, with_numbers
from tests.oracle.reference import geometry
from tests.oracle.reference.placing import fits, place
from tests.oracle.reference.truth import close
from tests.oracle.renderings import model_shape, render, usage
from tests.tiling.budgets import always_sweeping, least_memory


def has_obstacle(case):
    return any(
        layer.is_global
        or layer.kind in ("coords", "local")
        or None in layer.band
        or layer.chunks > 1
        or layer.op in ("ramp", "checker")
        or layer.mode == "circular"
        for layer in every_layer(case.layers)
    )


def enlarged(case, axis, rng):
    """The case with one axis long enough for tiles that do not read all of it."""
    nodes = place(case)
    if geometry.global_layers(nodes) or any(geometry.endless_sides(nodes, axis)):
        return case
    period, spans = geometry.lattice(nodes, axis), geometry.extents(nodes, axis)
    reach = max((high - low for _, low, high in spans), default=0)
    longer = case.sides[axis] + (reach // period + 2) * period
    for side in (longer + int(rng.integers(period)), longer):
        if fits(larger := case.but(sides=(*case.sides[:axis], side, *case.sides[axis + 1 :]))):
            return larger
    return case


def compare_tiles(case, counts):
    if not is_precise(case):
        return
    rng = np.random.default_rng(case.sides)
    axis = int(rng.integers(case.ndim))
    case = enlarged(with_numbers(case), axis, rng)
    tile = [n if rng.random() < 0.7 else n // 2 + 1 for n in case.sides]
    tile[axis] = int(rng.integers(case.sides[axis] // 5, case.sides[axis] // 2 + 1)) + 1
    shape = model_shape(case, case.sides)
    model, (x, whole) = render(case), sample(case)
    x = x.reshape(shape).astype(case.dtype)

    def is_exact(plan):
        found = np.asarray(plan.run(x))
        is_shaped = found.shape == plan.output_shape and found.size == whole.size
        return is_shaped and close(whole, found.reshape(whole.shape), TOLERANCES[case.dtype])

    plan = sc.plan_tiles(model, shape, tile=tuple(tile), **usage(case))
    try:
        list(plan)
        counts["tile plans"] += 1
    except sc.SymconvError as error:
        counts["tile plans refused"] += 1
        if not has_obstacle(case):
            yield "tiles refused needlessly", f"at {shape} with tile={tile}: {error}"
    if not is_exact(plan):
        yield "wrong tiles", f"at {shape} with tile={tile}"
    counts["sweeps"] += 1
    with always_sweeping():
        memory = least_memory(model, shape, **usage(case)) * int(rng.integers(3, 10))
        is_swept_exactly = is_exact(sc.plan_tiles(model, shape, memory=memory, **usage(case)))
    if not is_swept_exactly:
        yield "wrong tiles: in a sweep", f"at {shape} with memory={memory}"
