"""What a user asks about a shape with open sides."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import sympy as sp

from symconv.errors import SymconvError
from symconv.frontends.open_shapes import opened_at_example, packed_shape, users_shape
from symconv.frontends.usage import Usage
from symconv.proofs.question import Question
from symconv.sizes.polynomials import Point
from symconv.sizes.shapes import OpenShape


class OpenQuestion(NamedTuple):
    """``example``, at every value of the variables in ``shape``, where several inputs are packed into one."""

    example: Question
    shape: OpenShape
    asked: Any = None

    @classmethod
    def of(cls, source: object, claim: object, shape: Any, usage: Usage) -> OpenQuestion:
        given = OpenShape.of(shape)
        example = opened_at_example(given, shape, lambda numbers: Question.of(source, claim, numbers, usage))
        _check_symbols(example, given)
        asked = (
            dict(shape) if isinstance(shape, Mapping) else tuple(shape) if isinstance(shape, list | tuple) else (shape,)
        )
        return cls(example, packed_shape(example.model, given), asked)

    @classmethod
    def around(cls, question: Question) -> OpenQuestion:
        """A question about a model that has a graph, with all its spatial sides opened."""
        layout = next(iter(question.graphs.values())).input_layout
        return cls(question, OpenShape.of(layout.resized((None,) * len(layout.axes))))

    @property
    def users_shape(self) -> OpenShape:
        return users_shape(self.example.model, self.shape)

    def with_shape(self, shape: tuple[Any, ...]) -> Question:
        return self.example._replace(shape=shape)

    def at(self, point: Point) -> Question:
        return self.with_shape(self.shape.at(point))


def _check_symbols(example: Question, shape: OpenShape) -> None:
    offsets = getattr(getattr(example.claim, "symmetry", None), "offsets", ())
    names = {str(symbol) for symbol in sp.Tuple(*offsets).free_symbols}
    for name in sorted(names & shape.symbols):
        raise SymconvError(f"{name} stands for both a side and an offset; use another symbol for one of them.")
