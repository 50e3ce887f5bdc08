"""What a user asks about a shape with open sides."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from symconv.claims.properties import as_property
from symconv.errors import SymconvError
from symconv.frontends.open_shapes import accepted_points, opened_at_some_size, packed_shape, users_shape
from symconv.frontends.usage import Usage
from symconv.proofs.question import Question, UsersShape
from symconv.sizes.polynomials import Point
from symconv.sizes.shapes import OpenShape, Sides, entries_of


class OpenQuestion(NamedTuple):
    """``example``, at every value of the variables in ``shape``, where several inputs are packed into one.

    ``asked`` is the shape as the user gave it, with its ``None`` and its symbols.
    """

    example: Question
    shape: OpenShape
    asked: UsersShape = None

    @classmethod
    def of(cls, source: object, claim: object, shape: object, usage: Usage) -> OpenQuestion:
        given = OpenShape.of(shape)
        # Two models are traced as soon as they are opened together, so that takes a size which both accept.
        other = as_property(claim).other
        examples = () if other is None else accepted_points(given, (source, other), replace(usage, moved_axes=None))
        example = opened_at_some_size(
            given, shape, lambda numbers: Question.of(source, claim, numbers, usage), examples
        )
        _check_symbols(example, given)
        asked = dict(shape) if isinstance(shape, Mapping) else tuple(entries_of(shape))
        return cls(example, packed_shape(example.model, given), asked)

    @classmethod
    def around(cls, question: Question) -> OpenQuestion:
        """A question about a model that has a graph, with all its spatial sides opened."""
        layout = next(iter(question.graphs.values())).input_layout
        return cls(question, OpenShape.of(layout.resized((None,) * len(layout.axes))))

    @property
    def users_shape(self) -> OpenShape:
        return users_shape(self.example.model, self.shape)

    def with_shape(self, shape: Sides) -> Question:
        return self.example._replace(shape=shape)

    def at(self, point: Point) -> Question:
        return self.with_shape(self.shape.sides_at(point))


def _check_symbols(example: Question, shape: OpenShape) -> None:
    relations = example.claim.relations(len(example.shape or ()))
    names = {str(symbol) for relation in relations for symbol in relation.offset_symbols}
    for name in sorted(names & shape.symbols):
        raise SymconvError(f"{name} stands for both a side and an offset; use another symbol for one of them.")
