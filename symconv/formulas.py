"""The calls that write a pixel out as a SymPy expression."""

from dataclasses import replace
from functools import partial
from typing import Unpack, assert_never

import sympy as sp

from symconv.claims.motions import Cut, Motion, OtherModel, Rotation
from symconv.claims.properties import Property
from symconv.errors import SymconvError
from symconv.frontends.model import Model, Shape
from symconv.frontends.open_shapes import open_model_for
from symconv.frontends.recognition import open_model
from symconv.frontends.usage import Usage, UsageOptions
from symconv.graph.background import check_pools_converge
from symconv.graph.nodes import Graph
from symconv.proofs import closed_forms
from symconv.proofs.checker.goals import goals_for
from symconv.proofs.every_size.question import OpenQuestion
from symconv.proofs.expressions import PixelFormula
from symconv.proofs.question import Question
from symconv.proofs.residuals import residual_formula
from symconv.proofs.unmoved_residuals import disagreement_formula, leak_formula
from symconv.sizes.shapes import leaves_sides_open


def expression(model: object, position: object, shape: object = None, **usage: Unpack[UsageOptions]) -> sp.Expr:
    """One output pixel, in terms of the input ``X``.

    ``position`` indexes the output array. The other arguments are those of :func:`prove`. The position may hold SymPy
    symbols and the shape may leave sides open. Where the edges then matter, the result is a ``Piecewise``.

    Examples
    --------
    >>> sc.expression(sc.Conv((3,), padding="same"), 0, shape=5)
    K[1]*X[0] + K[2]*X[1]
    """
    used = replace(Usage.of(usage), moved_axes=None)
    if not leaves_sides_open(shape):
        return closed_forms.at_one_size(_output_formula(*open_model(model, shape, used, symbolic=False)), position)
    opened, packed = open_model_for(model, shape, used)
    return closed_forms.at_every_size(partial(_output_formula, opened), packed, shape, position)


def _output_formula(model: Model, shape: Shape | None) -> PixelFormula:
    graph = _transparent(model.graph(shape))
    check_pools_converge(graph)
    return PixelFormula.of_output(graph)


def residual(
    model: object, property: Property, position: object, shape: object = None, **usage: Unpack[UsageOptions]
) -> sp.Expr:
    """f(g x) - g f(x) at one position of f(g x), or f(g x) - f(x) for an invariance, with one term for each pixel.

    For :class:`Agrees` it is f(x) - other(x). For :class:`Causal` it is f(x) less f of x with zeros for all that the
    position may not read.

    Under a shift, ``X`` at an index outside the frame is what enters from the larger scene. If the output moves by a
    fraction of a pixel, it is held against the nearest whole shift, which shows the aliasing. The arguments are those
    of :func:`expression`. A residual that is not 0 may still be one that SymPy failed to simplify: use :func:`check`.

    Examples
    --------
    >>> sc.residual(sc.Conv((3,), padding="same"), sc.Equivariance(sc.Shift(1)), 4, shape=5)
    -K[2]*X[4]
    """
    if not leaves_sides_open(shape):
        formula = _residual_formula(Question.of(model, property, shape, Usage.of(usage)))
        return closed_forms.at_one_size(formula, position)
    asked = OpenQuestion.of(model, property, shape, Usage.of(usage))
    return closed_forms.at_every_size(lambda n: _residual_formula(asked.with_shape(n)), asked.shape, shape, position)


def _residual_formula(question: Question) -> PixelFormula:
    for own in question.models:
        _transparent(own.graph(question.shape))
    question.check_output_can_follow()
    relation, *others = question.relations()
    if others or (goal := next(goals_for(question.model, question.shape, relation), None)) is None:
        raise SymconvError(
            f"property={question.claim!r} has no single residual; give one shift, flip or quarter turn, as Rot90() is."
        )
    match relation.motion:
        case Motion() | Rotation():
            return residual_formula(goal)
        case Cut():
            return leak_formula(goal)
        case OtherModel():
            return disagreement_formula(goal)
    assert_never(relation.motion)


def _transparent(graph: Graph | None) -> Graph:
    if graph is None:
        raise SymconvError("model is a plain function, which has no expression; write it as a Formula, or search it.")
    return graph
