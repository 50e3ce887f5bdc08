"""Attention and its parts on terms. A softmax is an atom that knows its row of scores, but not their order."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from symconv.graph.attention import as_tokens, from_tokens, pair_table
from symconv.graph.functions import Attention, Function, Matmul, Mix, Softmax
from symconv.graph.nodes import Node
from symconv.graph.primitives import Attend
from symconv.proofs.checker.terms import Intractable, Term, Terms

Row = Sequence[Term]
#: Gives what a function of one score makes of a term.
Step = Callable[[Function], Callable[[tuple[object, ...]], Term]]


class TermAttention:
    """Computes in ``terms``, on arrays that hold nothing else."""

    def __init__(self, terms: Terms, step: Step) -> None:
        self._terms, self._step = terms, step

    def mixed(self, mix: Mix, *operands: np.ndarray) -> np.ndarray:
        """``mix.numpy`` of them."""
        matmul = self._terms.matmul
        match mix:
            case Matmul():
                return matmul(*operands)
            case Softmax():
                return self._by_rows([mix], *operands)
            case Attention():
                query, key, value = operands
                return matmul(self._by_rows(mix.steps, matmul(query, key)), value.swapaxes(-1, -2))
        raise Intractable

    def attended(self, node: Node, op: Attend, inputs: Sequence[np.ndarray]) -> np.ndarray:
        if any(weights.unknowns for weights in node.weights()):
            raise Intractable
        tokens = list(as_tokens(op, inputs))
        stack = np.broadcast_shapes(*(x.shape[:-2] for x in tokens))
        query, key, value = (np.broadcast_to(x, stack + x.shape[-2:]) for x in tokens)
        self._terms.spend(math.prod(query.shape[:-1]) * key.shape[-2])
        table = pair_table(op, node.inputs[0].space, node.inputs[1].space)
        biases = np.broadcast_to(table, (*query.shape[:-1], key.shape[-2]))
        steps, result = list(map(self._step, op.steps)), np.empty((*query.shape[:-1], op.width), object)
        for place in np.ndindex(*query.shape[:-1]):
            seen = np.flatnonzero(biases[place] != op.hidden)
            scores = [self._terms.dot(query[place], row) for row in key[place[:-1]][seen]]
            for step in steps:
                scores = [step((score,)) for score in scores]
            pairs = zip(scores, biases[place][seen].tolist(), strict=True)
            weights = self._softmax([a + b for a, b in pairs]) if op.softmax else [a * b for a, b in pairs]
            result[place] = [self._terms.dot(weights, column) for column in value[place[:-1]][seen].T]
        return from_tokens(node, op, result)

    def _softmax(self, scores: Row) -> Row:
        self._terms.spend(len(scores))
        row = self._terms.atom(Counter, frozenset(Counter(scores).items()))
        return [self._terms.atom(Softmax, score, row) for score in scores]

    def _by_rows(self, functions: Sequence[Function], scores: np.ndarray) -> np.ndarray:
        rows: list[Row] = scores.reshape(-1, scores.shape[-1]).tolist()
        for function in functions:
            if isinstance(function, Softmax):
                rows = list(map(self._softmax, rows))
            else:
                step = self._step(function)
                rows = [[step((score,)) for score in row] for row in rows]
        return np.array(rows, object).reshape(scores.shape)
