"""Finds the nodes into which an exporter wrote the one size that it saw.

At another size such a node may still run, but it no longer does what the user's model would.
"""

from collections.abc import Mapping

import onnx

from symconv.errors import SymconvError
from symconv.frontends import tensors as T
from symconv.frontends.model import Shape
from symconv.frontends.onnx.calls import Value
from symconv.frontends.onnx.program import Program
from symconv.frontends.tensors.values import spatial_in

Values = Mapping[str, Value]


def may_hold_sizes(node: onnx.NodeProto) -> bool:
    if node.op_type == "ConvTranspose":
        return any(attribute.name == "output_shape" for attribute in node.attribute)
    if node.op_type == "Resize":
        return any(node.input[3:])
    return node.op_type.startswith(("Gather", "Reshape", "Scatter", "Slice"))


def refuse_baked_sizes(program: Program, exported: Values, shape: Shape, values: Values) -> None:
    """Raise if a node does not follow the change from the ``exported`` values to those at ``shape``."""
    for node, name in zip(program.nodes, program.layer_names, strict=True):
        if may_hold_sizes(node):
            found = (known.get(value) for known in (exported, values) for value in (node.input[0], node.output[0]))
            tensors = [x for x in found if isinstance(x, T.Traced)]
            if len(tensors) == 4 and _is_baked(node.op_type, *tensors):
                old, new = map(program.signature.argument, (program.signature.exported_shape(shape), shape))
                raise SymconvError(
                    f"it was exported for {old}, and {name} ({node.op_type}) has "
                    f"that size built in. To use {new}, export it at that shape, or with dynamic axes."
                )


def _is_baked(
    op_type: str, old_input: T.Traced, old_output: T.Traced, new_input: T.Traced, new_output: T.Traced
) -> bool:
    image_sides = [x.graph.input.sides for x in (old_input, new_input)]
    changed = {k for k, (old, new) in enumerate(zip(*image_sides, strict=False)) if old != new}
    moved = {k for k in changed if old_input.node.sides[k] != new_input.node.sides[k]}
    stuck = [
        axis
        for axis, parts in enumerate(old_output.axes)
        if changed.intersection(spatial_in(parts)) and old_output.shape[axis] == new_output.shape[axis] > 1
    ]
    if op_type.startswith("Scatter"):
        return bool(moved)
    if op_type in ("Gather", "GatherElements", "GatherND", "Reshape"):
        return any(moved.intersection(spatial_in(old_output.axes[axis])) for axis in stuck)
    if op_type == "Slice":
        # A crop keeps most of an axis. A strip for padding keeps little, and a stride half at most, rounded up.
        return any(
            old_input.shape[axis] != new_input.shape[axis] and 2 * old_output.shape[axis] > old_input.shape[axis] + 1
            for axis in stuck
        )
    return bool(stuck)
