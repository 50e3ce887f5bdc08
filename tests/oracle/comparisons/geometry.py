"""Every field of ``analyze``."""

import numpy as np

import symconv as sc
from tests.oracle.cases import every_layer
from tests.oracle.reference import geometry
from tests.oracle.reference.evaluation import spoiled
from tests.oracle.reference.maps import formula_first
from tests.oracle.reference.placing import every_node, place, trunk
from tests.oracle.reference.truth import mirrors
from tests.oracle.renderings import model_shape, render, usage


def is_within(name, layer):
    """A front end may name a part of one of our layers."""
    return f"{name}.".startswith(f"{layer}.")


def open_fields(case, axis):
    """The fields that the definitions do not fix for this case."""
    for node in every_node(place(case)):
        if case.infinite and node.source.cropped and node.layer.kind == "formula" and formula_first(node.layer, axis):
            yield from ("context", "lookahead", "latency")  # the plane has no first output to count from
        lone_position = geometry.reads_position([node], axis) and node.target.sides[axis] == 1
        if case.front_end != "layers" and (node.layer.op == "checker" or lone_position):
            yield from ("period", "context")  # a trace holds just a constant, which does not show how it would go on
        if node.layer.flaw == "negated" and (node.name != "0" or node.target.sides[-1] < node.layer.chunks):
            yield from ("period", "context")  # the first chunk may be empty, or lie wholly at the boundary


def compare_mirror_sizes(case, found, counts):
    rng = np.random.default_rng(case.sides)
    axis = int(rng.integers(case.ndim))
    if case.front_end != "layers" and any(layer.kind in ("formula", "local") for layer in every_layer(case.layers)):
        return  # written with slices, these have no kernel to flip
    if any(layer.kind == "gate" for layer in every_layer(case.layers)):
        return  # its transforms are kernels, which the reference cannot flip
    fixed = any(layer.kind == "local" for layer in every_layer(case.layers))
    for n in [case.sides[axis] + more for more in ([0] if fixed else [0, int(rng.integers(1, 5))])]:
        sides = (*case.sides[:axis], n, *case.sides[axis + 1 :])
        listed = n in found.mirror_sizes[axis]
        counts["mirror sizes"] += 1
        if listed != mirrors(case, sides, axis, 1) and listed != mirrors(case, sides, axis, 20):
            # A size is listed if it is proved, so one that is left out is the geometry's "unknown".
            yield "wrong geometry: mirror_sizes" if listed else "mirror size left out", f"{n} on axis {axis}"


def compare_geometry(case, counts):
    found = sc.analyze(render(case), model_shape(case, case.sides), **usage(case))
    yield from geometry_faults(case, found, counts)
    if not case.infinite:
        yield from compare_mirror_sizes(case, found, counts)


def ends_in_blocks(nodes):
    """A pool over what a reshape has put together is a pool over the parts, which are then the last map."""
    last = next((node.layer for node in reversed(nodes) if node.layer.kind not in ("activation", "norm")), None)
    return last is not None and any(x.kind == "windows" or x.style == "shuffle" for x in every_layer([last]))


def understated_reach(case, found):
    """What must hold even of a geometry that sees less structure than there is."""
    nodes = place(case)
    if not nodes[-1].target.sides:
        return
    for axis, side in enumerate(case.sides):
        expected, latency = geometry.fields(nodes, axis, side), found.latency[axis]
        is_comparable = None not in (latency, expected["latency"]) and found.stride[axis] == expected["stride"]
        if is_comparable and latency < expected["latency"]:
            yield "wrong geometry: latency", f"{latency} on axis {axis}, not {expected['latency']}"


def geometry_faults(case, found, counts):
    nodes = trunk(place(case))
    if any(map(geometry.is_cramped, every_node(nodes))) or (case.layers[-1].kind == "global" and ends_in_blocks(nodes)):
        yield from understated_reach(case, found)
        return
    counts["geometries"] += 1
    for axis, side in enumerate(case.sides):
        for field, expected in geometry.fields(nodes, axis, side).items():
            actual = getattr(found, field)[axis]
            if actual != expected and field not in open_fields(case, axis):
                is_bound = field in {"lookahead", "latency"} & {*found.upper_bounds} and (actual or 0) > (expected or 0)
                kind = "geometry is a bound" if is_bound and expected is not None else "wrong geometry"
                yield f"{kind}: {field}", f"{actual} on axis {axis}, not {expected}"
    expected = geometry.global_layers(place(case))
    if len(found.global_layers) != len(expected) or not all(map(is_within, found.global_layers, expected)):
        yield "wrong geometry: global_layers", f"{found.global_layers}, not {expected}"
    if not case.infinite:
        expected = spoiled(nodes, case.sides)
        if not np.array_equal(found.spoiled, expected):
            yield (
                "wrong geometry: spoiled",
                f"{found.spoiled.astype(int).tolist()}, not {expected.astype(int).tolist()}"[:300],
            )
