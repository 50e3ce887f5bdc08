"""Notes how a file computes its weights from its initializers, so that a proof can tell which are tied."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from symconv.errors import CannotRun
from symconv.frontends.onnx.calls import NodeCall
from symconv.frontends.onnx.constants import TypedConstant
from symconv.frontends.onnx.runtime import run_node
from symconv.graph.ties import Algebra, Handles, Recipe, Untied, recipe_of, with_recipe

_MOVES = frozenset({
    "Concat", "DepthToSpace", "Expand", "Flatten", "Gather", "GatherElements", "GatherND", "Identity", "Neg", "Pad",
    "Reshape", "Slice", "SpaceToDepth", "Split", "Squeeze", "Tile", "Transpose", "Trilu", "Unsqueeze", "Where",
})  # fmt: skip
_OF_ONE_ENTRY = frozenset(
    {"Abs", "Cos", "Erf", "Exp", "Log", "Pow", "Relu", "Sigmoid", "Sin", "Softplus", "Sqrt", "Tanh"}
)
_POOLS = frozenset({"ReduceL1", "ReduceL2", "ReduceMax", "ReduceMin", "ReduceSumSquare"})
_ARITHMETIC: dict[str, Callable[..., Handles]] = {
    "Add": Algebra.add,
    "Sum": Algebra.add,
    "Sub": lambda algebra, a, b: algebra.add(a, -b),
    "Mul": Algebra.multiply,
    "Div": Algebra.divide,
    "Mean": lambda algebra, *operands: algebra.divide(algebra.add(*operands), algebra.numbers(len(operands))),
    "Max": lambda algebra, *operands: algebra.apply("max", *operands, commutes=True),
    "Min": lambda algebra, *operands: algebra.apply("min", *operands, commutes=True),
    "Cast": lambda _, operand: operand,
}


def with_recipes(
    call: NodeCall, inputs: Mapping[str, TypedConstant], outputs: list[TypedConstant]
) -> list[TypedConstant]:
    """The ``outputs`` of a node whose ``inputs`` are all constant, with their recipes where there are any."""
    floating = {name: value for name, value in inputs.items() if value.dtype.kind == "f"}
    is_steered = any(value.learned for name, value in inputs.items() if name not in floating)
    if is_steered or not any(value.learned for value in floating.values()):
        return outputs
    sources = tuple(map(_recipe, floating.values()))

    def make(number: int, algebra: Algebra, *handles: Handles) -> Handles:
        given = {name: value.load() for name, value in inputs.items() if name not in floating}
        result = _result(call, algebra, given | dict(zip(floating, handles, strict=True)), set(floating), number)
        return algebra.unknowns(*outputs[number].shape) if result is None else result.reshape(outputs[number].shape)

    return [
        replace(output, load=with_recipe(output.load, Recipe(partial(make, number), sources)))
        if output.dtype.kind == "f"
        else output
        for number, output in enumerate(outputs)
    ]


def _recipe(value: TypedConstant) -> Recipe:
    return (
        recipe_of(value.load, value.shape) if value.learned else Recipe(lambda algebra: algebra.numbers(value.load()))
    )


def _result(
    call: NodeCall, algebra: Algebra, given: dict[str, np.ndarray], handled: set[str], number: int
) -> Handles | None:
    node = call.node
    kind, names = node.op_type, [name for name in node.input if name]
    if kind in _MOVES and not call.attribute("value"):  # which an old Pad has
        try:
            return run_node(node, call.opset, given)[number]
        except CannotRun as error:
            raise Untied from error
    if kind in _POOLS or kind in ("ReduceSum", "ReduceMean"):
        x, axes = given[names[0]], list(np.ravel(call.setting(1, "axes", ())).astype(int))
        if not axes and call.attribute("noop_with_empty_axes"):
            return None
        pool = {"ReduceSum": algebra.sum, "ReduceMean": algebra.mean}.get(kind, partial(algebra.pool, kind))
        return pool(x, axes or range(x.ndim))
    if not handled.issuperset(names) or call.attribute("broadcast"):  # by the rules before opset 7
        return None
    operands = [given[name] for name in names]
    if kind == "MatMul" and min(operand.ndim for operand in operands) > 1:
        return algebra.matmul(*operands)
    if kind in _OF_ONE_ENTRY:
        return algebra.apply(kind, *operands)
    return _ARITHMETIC[kind](algebra, *operands) if kind in _ARITHMETIC else None
