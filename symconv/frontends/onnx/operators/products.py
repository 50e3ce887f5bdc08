"""Matrix products."""

from typing import Any

from symconv.frontends import tensors as T
from symconv.frontends.onnx.steps import Disputed, Step, Translation


def _factor(step: Step, position: int) -> Any:
    value = step.inputs[position]
    return value if isinstance(value, T.Traced) else step.weights(position)


def _permuted(x: Any, order: list[int]) -> Any:
    return T.permute(x, order) if isinstance(x, T.Traced) else x.transpose(order)


def _gemm(step: Step) -> T.Traced:
    if step.inputs[0].ndim != 2:
        raise Disputed("multiplies a tensor that is not a matrix")
    a, b = (
        _permuted(_factor(step, n), [1, 0]) if step.attribute(name) else _factor(step, n)
        for n, name in enumerate(("transA", "transB"))
    )
    alpha, beta, c = step.attribute("alpha", 1), step.attribute("beta", 1), step.optional(2)
    if not isinstance(a, T.Traced) and not isinstance(b, T.Traced):
        raise T.Unsupported("takes only its bias from the input")
    if isinstance(b, T.Constant) and isinstance(c, T.Constant) and c.shape == b.shape[1:] and alpha == beta == 1:
        return T.linear(a, b.transpose([1, 0]), step.weights(2))
    product = T.scale_and_shift(T.matmul(a, b), None if alpha == 1 else alpha, None)
    return product if c is None else T.elementwise(_ADD_SCALED, product, c, beta)


_ADD_SCALED = T.Function("add_scaled", lambda a, b, factor: a + b * factor)

TRANSLATIONS: dict[str, Translation] = {
    "Gemm": _gemm,
    "MatMul": lambda step: T.matmul(_factor(step, 0), _factor(step, 1)),
}
