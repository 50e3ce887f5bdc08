"""Matrix products and attention."""

import math
import string
from collections.abc import Sequence

import numpy as np

from symconv.frontends import tensors as T
from symconv.frontends.onnx.calls import Disputed, NodeCall, Translation
from symconv.frontends.tensors.closed_forms import gathered


def _factor(call: NodeCall, position: int) -> T.Array:
    value = call.tensor(position)
    return value if isinstance(value, T.Traced) else call.weights(position)


def _gemm(call: NodeCall) -> T.Traced:
    if call.tensor(0).ndim != 2:
        raise Disputed("multiplies a tensor that is not a matrix")
    a, b = (
        T.permuted(_factor(call, n), [1, 0]) if call.attribute(name) else _factor(call, n)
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


def _einsum(call: NodeCall) -> T.Traced:
    """A product of two tensors, as one of matrices."""
    *terms, result = _letters(call.attribute("equation"), [x.ndim for x in call.tensors])
    sizes = [pair for term, x in zip(terms, call.tensors, strict=True) for pair in zip(term, x.shape, strict=True)]
    side = dict(sizes)
    fits = all(side[letter] == size for letter, size in sizes)  # a set of them would freeze an open side
    is_plain = len(terms) == 2 and fits and all(len(set(term)) == len(term) for term in terms)
    if not is_plain or not result or not set(terms[0]) ^ set(terms[1]) <= set(result):
        raise T.Unsupported("is not a plain product of two tensors")
    first, second = terms
    batch = [letter for letter in result if letter in first and letter in second]
    rows, columns = ([letter for letter in result if letter not in other] for other in (second, first))
    inner = [letter for letter in first if letter not in result]

    def matrix(position: int, down: list[str], across: list[str]) -> T.Array:
        x = T.permuted(_factor(call, position), [terms[position].index(letter) for letter in batch + down + across])
        shape = [
            *(side[letter] for letter in batch),
            *(math.prod(side[letter] for letter in run) for run in (down, across)),
        ]
        return T.reshaped(x, shape)

    order = batch + rows + columns
    product = T.reshape(T.matmul(matrix(0, rows, inner), matrix(1, inner, columns)), [side[letter] for letter in order])
    return product if order == list(result) else T.permute(product, [order.index(letter) for letter in result])


def _by_head(call: NodeCall, position: int, heads: int | None) -> T.Array:
    """An input as (batch, heads, tokens, features)."""
    x = _factor(call, position)
    if x.ndim == 4:
        return x
    if not heads or x.ndim != 3:
        raise Disputed("does not say how many heads it has")
    return T.permuted(T.reshaped(x, (*x.shape[:2], heads, x.shape[2] // heads)), [0, 2, 1, 3])


def _with_past(past: T.Array | None, x: T.Array) -> T.Array:
    if past is None or 0 in past.shape:
        return x
    if isinstance(past, T.Traced) or isinstance(x, T.Traced):
        return T.concatenate([past, x], 2)
    shape = (*x.shape[:2], past.shape[2] + x.shape[2], x.shape[3])
    return T.Constant(shape, lambda: np.concatenate([past.load(), x.load()], 2))


def _attention(call: NodeCall) -> list[T.Traced]:
    query_heads, heads = call.attribute("q_num_heads"), call.attribute("kv_num_heads")
    query, key, value = (_by_head(call, *each) for each in enumerate((query_heads, heads, heads)))
    mask, cached = call.optional(3), key.shape[2]
    key, value = _with_past(call.optional(4), key), _with_past(call.optional(5), value)
    cached, counts = key.shape[2] - cached, (query.shape[2], key.shape[2])
    if call.optional(6) is not None or (mask is not None and mask.shape[-1] != counts[1]):
        raise T.Unsupported("is attention to some of the keys in a padded cache")
    if not isinstance(query, T.Traced) and not isinstance(key, T.Traced):
        raise T.Unsupported("attends with fixed queries and keys")
    masks = [] if mask is None else [T.as_additive(mask) if np.dtype(call.dtypes[3]).kind == "b" else mask]
    before, after = (
        math.inf if (size := call.attribute(f"{end}_window_size", -1)) < 0 else size for end in ("left", "right")
    )
    after = 0 if call.attribute("is_causal") else after
    if min(before, after) < math.inf:
        ends = (sign * size if size == math.inf else cached + sign * size for sign, size in ((-1, before), (1, after)))
        masks.append(T.as_additive(T.lags(*counts, *ends)))
    call.attribute("softmax_precision"), call.attribute("qk_matmul_output_mode")  # they do not bear on these outputs
    scale, cap = call.attribute("scale", query.shape[-1] ** -0.5), call.attribute("softcap", 0)
    if cap < 0 or (cap and masks and call.opset < 25):
        raise Disputed("caps its scores, which runtimes do before or after the mask")
    keys, values = (T.for_each_head(x, query.shape[1]) for x in (key, value))
    result = T.attention(query, keys, values, scale, masks, cap=cap)
    if call.tensor(0).ndim == 3:
        result = T.reshape(T.moveaxis(result, 1, 2), (*call.tensor(0).shape[:2], -1))
    return [result, key, value] if isinstance(key, T.Traced) and isinstance(value, T.Traced) else [result]


def _rotary(call: NodeCall) -> T.Traced:
    is_packed, places = call.x.ndim == 3, call.optional(3)
    x = _by_head(call, 0, call.attribute("num_heads"))
    assert isinstance(x, T.Traced)
    half = (call.attribute("rotary_embedding_dim") or x.shape[-1]) // 2

    def for_each_token(table: T.Array) -> T.Array:
        if places is not None:
            if isinstance(places, T.Traced) or isinstance(table, T.Traced):
                raise T.Unsupported("takes its positions from the input")
            table = gathered(table, 0, [places])
        if table.ndim != 3 or table.shape[-1] != half:
            raise Disputed("has tables of another shape than its pairs of features")
        return T.reshaped(table, (table.shape[0], 1, *table.shape[1:]))

    cos, sin = (for_each_token(call.tensor(position)) for position in (1, 2))
    step = 1 + call.attribute("interleaved", 0)
    a, b = (T.slice_axis(x, -1, start, start + (half - 1) * step + 1, step) for start in (0, half if step == 1 else 1))
    turned = [
        T.elementwise(name, T.elementwise("mul", own, cos), T.elementwise("mul", other, sin))
        for name, own, other in (("sub", a, b), ("add", b, a))
    ]
    pairs = T.reshape(T.stack(turned, step - 3), (*x.shape[:-1], 2 * half))
    y = T.concatenate([pairs, T.slice_axis(x, -1, 2 * half, None)], -1) if 2 * half < x.shape[-1] else pairs
    return T.reshape(T.moveaxis(y, 1, 2), call.x.shape) if is_packed else y


def visible_triangle(call: NodeCall) -> T.Constant:
    """Whether a Trilu keeps each entry of a matrix."""
    (diagonal,) = np.ravel(call.setting(1, "k", 0)).tolist()
    return T.lags(*call.tensor(0).shape[-2:], **{"least" if call.attribute("upper", 1) else "most": diagonal})


TRANSLATIONS: dict[str, Translation] = {
    "Attention": _attention,
    "Einsum": _einsum,
    "Gemm": _gemm,
    "MatMul": lambda call: T.matmul(_factor(call, 0), _factor(call, 1)),
    "RotaryEmbedding": _rotary,
    "Trilu": lambda call: T.elementwise("where", visible_triangle(call), call.x, 0),
}
