"""Matrix products and attention."""

import math
import string
from collections.abc import Sequence

from symconv.frontends import tensors as T
from symconv.frontends.onnx.calls import Array, Call, Disputed, Translation


def _factor(call: Call, position: int) -> Array:
    value = call.tensor(position)
    return value if isinstance(value, T.Traced) else call.weights(position)


def _permuted(x: Array, order: list[int]) -> Array:
    if order == sorted(order):
        return x  # attention scores stay known as such
    return T.permute(x, order) if isinstance(x, T.Traced) else x.transpose(order)


def _gemm(call: Call) -> T.Traced:
    if call.tensor(0).ndim != 2:
        raise Disputed("multiplies a tensor that is not a matrix")
    a, b = (
        _permuted(_factor(call, n), [1, 0]) if call.attribute(name) else _factor(call, n)
        for n, name in enumerate(("transA", "transB"))
    )
    alpha, beta, c = call.attribute("alpha", 1), call.attribute("beta", 1), call.optional(2)
    if not isinstance(a, T.Traced) and not isinstance(b, T.Traced):
        raise T.Unsupported("takes only its bias from the input")
    is_plain = isinstance(c, T.Constant) and c.shape == b.shape[1:] and alpha == beta == 1
    if is_plain and isinstance(a, T.Traced) and isinstance(b, T.Constant):
        return T.linear(a, b.transpose([1, 0]), call.weights(2))
    product = T.scale_and_shift(T.matmul(a, b), None if alpha == 1 else alpha, None)
    if c is None:
        return product
    if isinstance(c, T.Traced):
        return T.elementwise("add", product, T.scale_and_shift(c, None if beta == 1 else beta, None))
    return T.elementwise("add", product, T.Constant(c.shape, lambda: c.load().astype(float) * beta, c.learned))


def _letters(equation: str, ranks: Sequence[int]) -> list[str]:
    """One letter for each axis of the operands and of the result; digits stand for those of an ellipsis."""
    left, _, result = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    counts = [rank - len(term) + 3 if "..." in term else 0 for term, rank in zip(terms, ranks, strict=True)]
    spare = zip([*terms, result], [*counts, max(counts)], strict=True)
    return [term.replace("...", string.digits[:count][::-1]) for term, count in spare]


def _einsum(call: Call) -> T.Traced:
    """A product of two tensors, as one of matrices."""
    *terms, result = _letters(call.attribute("equation"), [x.ndim for x in call.tensors])
    sizes = {
        (letter, size)
        for term, x in zip(terms, call.tensors, strict=True)
        for letter, size in zip(term, x.shape, strict=True)
    }
    side = dict(sizes)
    is_plain = len(terms) == 2 and len(side) == len(sizes) and all(len(set(term)) == len(term) for term in terms)
    if not is_plain or not result or not set(terms[0]) ^ set(terms[1]) <= set(result):
        raise T.Unsupported("is not a plain product of two tensors")
    first, second = terms
    batch = [letter for letter in result if letter in first and letter in second]
    rows, columns = ([letter for letter in result if letter not in other] for other in (second, first))
    inner = [letter for letter in first if letter not in result]

    def matrix(position: int, down: list[str], across: list[str]) -> Array:
        x = _permuted(_factor(call, position), [terms[position].index(letter) for letter in batch + down + across])
        shape = [
            *(side[letter] for letter in batch),
            *(math.prod(side[letter] for letter in run) for run in (down, across)),
        ]
        return T.reshape(x, shape) if isinstance(x, T.Traced) else x.reshape(shape)

    order = batch + rows + columns
    product = T.reshape(T.matmul(matrix(0, rows, inner), matrix(1, inner, columns)), [side[letter] for letter in order])
    return product if order == list(result) else T.permute(product, [order.index(letter) for letter in result])


def _attention(call: Call) -> T.Traced:
    query, key, value = (_factor(call, position) for position in range(3))
    if any(call.inputs[3:]) or query.ndim != 4 or query.shape[1] != key.shape[1]:
        raise T.Unsupported("is attention with a mask, a cache, or heads that are packed or shared")
    return T.attention(query, key, value, call.attribute("scale", query.shape[-1] ** -0.5))


TRANSLATIONS: dict[str, Translation] = {
    "Attention": _attention,
    "Einsum": _einsum,
    "Gemm": _gemm,
    "MatMul": lambda call: T.matmul(_factor(call, 0), _factor(call, 1)),
}
