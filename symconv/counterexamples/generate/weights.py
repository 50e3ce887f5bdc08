"""Values for unknown weights."""

import math
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import sympy as sp

from symconv.counterexamples.judge.harnesses.harness import WeightValues
from symconv.errors import SymconvError
from symconv.graph.nodes import Graph, Node
from symconv.graph.primitives import Combine, Window
from symconv.graph.weights import Free

STYLES = 7
_THREADS = 3
_WHOLE = (1, 2, 3, 4, -1, 0, 5, -2, 6, 7, -3, 8, 9, -4, 12, 16)
_OTHER = (sp.S.Half, -sp.S.Half, sp.Rational(3, 4), sp.Rational(-5, 2), sp.sqrt(2), -sp.sqrt(3), sp.pi, -sp.E, 100)
_UNREAL = (sp.I, -2 * sp.I, 1 + sp.I)


@lru_cache(maxsize=1024)
def allowed_values(symbol: sp.Symbol) -> tuple[complex, ...]:
    """Simple numbers that meet the symbol's assumptions, simplest first. They are real unless they cannot be."""

    def among(numbers: Iterable[object]) -> list[sp.Expr]:
        facts = symbol.assumptions0.items()
        return [n for n in map(sp.sympify, numbers) if all(getattr(n, f"is_{fact}") is want for fact, want in facts)]

    numbers = among(_WHOLE + _OTHER) or among(_UNREAL)
    return tuple(int(n) if n.is_Integer else float(n) if n.is_real else complex(n) for n in numbers)


def draw_weights(graph: Graph, style: int, random: np.random.Generator) -> WeightValues:
    """Values for the graph's unknowns, in one of :data:`STYLES` that each keep a signal alive through many layers.

    One thread of single taps gives the simplest witnesses, and a tap for each channel comes next. Positive kernels pass
    every ReLU. Signed ones, and biases, reach the remaining cases. The last style mixes the others, layer by layer.
    """
    style %= STYLES
    weights, roles = {} if style else _thread(graph, random), _roles(graph)
    for unknown in graph.unknowns:
        if unknown.symbol is not None:
            if not (values := allowed_values(unknown.symbol)):
                raise SymconvError(f"the search knows no number that meets the assumptions on {unknown.symbol}.")
            weights[unknown.name] = np.array(values[random.integers(len(values))])
        elif unknown.name not in weights:
            kind = max(style - 1, 0) if style < STYLES - 1 else int(random.integers(STYLES - 2))
            taps = roles.get(unknown.name, 1)
            array = _kernel(unknown.shape, taps, kind, random) if taps else _bias(unknown.shape, kind, random)
            weights[unknown.name] = np.asarray(array, float)
    return weights


def _thread(graph: Graph, random: np.random.Generator) -> WeightValues:
    """Kernels that write their first channel only, with one tap for each of a few channels that carry a signal."""
    weights: WeightValues = {}
    live: dict[Node, list[int]] = {}
    for node in graph.nodes:
        op, sources = node.op, [live[source] for source in node.inputs]
        live[node] = list(range(node.channels))
        if isinstance(op, Window) and isinstance(op.weights, Free):
            kernel, codes = np.zeros(op.weights.unknown.shape), op.weights.codes()
            for channel in [channel for channel in sources[0] if channel < codes.shape[1]][:_THREADS] or [0]:
                kernel.flat[random.choice(codes[0, channel].ravel()) - 1] = 1
            weights[op.weights.unknown.name], live[node] = kernel, [0]
            if isinstance(op.bias, Free):
                weights[op.bias.unknown.name] = np.zeros(op.bias.unknown.shape)
        elif isinstance(op, Combine) and op.members is None:
            starts = np.cumsum([0, *(source.channels for source in node.inputs)]).tolist()
            live[node] = [start + channel for start, source in zip(starts, sources, strict=False) for channel in source]
        elif sources and not isinstance(op, Combine) and all(x.channels == node.channels for x in node.inputs):
            live[node] = sorted(set().union(*sources))
    return weights


def _roles(graph: Graph) -> dict[str, int]:
    """How many taps each convolution sums for one output; 0 for a bias."""
    roles: dict[str, int] = {}
    for node in graph.nodes:
        if isinstance(node.op, Window):
            for weights in node.weights():
                taps = math.prod(weights.shape[1:]) if weights is node.op.weights else 0
                roles |= {unknown.name: taps for unknown in weights.unknowns}
    return roles


def _kernel(shape: tuple[int, ...], taps: int, style: int, random: np.random.Generator) -> np.ndarray:
    size = math.prod(shape)
    if style == 0:
        if taps == 1 and size > 1:
            return random.integers(1, 4, shape)
        rows = np.zeros((size // math.gcd(size, taps), math.gcd(size, taps)))
        rows[np.arange(len(rows)), random.integers(rows.shape[1], size=len(rows))] = 1
        return rows.reshape(shape)
    if style == 1:
        return (0.05 + random.random(shape) ** 3) * (3.5 / taps)
    if style == 2:
        return (random.normal(size=shape) + 1.5 / math.sqrt(taps)) / math.sqrt(taps)
    if style == 3:
        return random.normal(size=shape) * (1.4 / math.sqrt(taps))
    return random.integers(-2, 3, shape)


def _bias(shape: tuple[int, ...], style: int, random: np.random.Generator) -> np.ndarray:
    if style == 0:
        return np.full(shape, random.random() < 0.5)
    return random.random(shape) if style == 1 else random.normal(0.3, 0.6, shape)
