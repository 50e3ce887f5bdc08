"""The calls that settle a claim, and those that write a pixel out."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from typing import Any, Unpack, assert_never

import sympy as sp

from symconv import open_verdicts, verdicts
from symconv.claims.motions import Cut, Motion, OtherModel, Rotation
from symconv.claims.properties import Property
from symconv.counterexamples.options import SearchOptions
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
from symconv.proved_sizes import SizesAround
from symconv.results import Result
from symconv.sizes.shapes import leaves_sides_open


class CheckOptions(UsageOptions, total=False):
    """The keywords of a verb that may search, which :func:`search` explains."""

    seed: int
    dtype: object
    max_examples: int | None
    max_seconds: float | None
    bounds: tuple[float | None, float | None] | None
    images: object
    progress: bool | None


def prove(model: object, property: Property, shape: object = None, **usage: Unpack[UsageOptions]) -> Result:
    """Try to prove a claim for every input, without running the model. The verdict is "proved" or "unknown".

    Parameters
    ----------
    model : layers, torch.nn.Module, ONNX path or ModelProto, or function
        A function of PyTorch tensors is traced like a module. Any other can only be searched.
    property : Equivariance, Invariance, Causal or Agrees
    shape : tuple of int, or mapping, optional
        One input, exactly as the model takes it, or by name several that move together. Without it, layers live on
        the infinite grid and an ONNX model has the shape that it declares. A side of ``None`` stands for every size,
        and one such as ``32*n + 1`` for every positive value of its SymPy symbol.
    output : int or str, optional
        Which of a tuple or dict of outputs is meant. By default all are.
    inputs : mapping, optional
        Values for further inputs, by name, which are held still.
    axes : tuple of int, optional
        The axes of the input that hold positions. All others are batch or channels.
    ndim : int, optional
        The number of spatial axes, for a model that does not tell.

    Examples
    --------
    >>> sc.prove(sc.Conv((3, 3), stride=2), sc.Equivariance(sc.Shift(2, 0))).verdict
    'proved'
    """
    if leaves_sides_open(shape):
        return open_verdicts.by_proof(OpenQuestion.of(model, property, shape, Usage.of(usage)))
    return _with_sizes(verdicts.by_proof, Question.of(model, property, shape, Usage.of(usage)))


def search(model: object, property: Property, shape: object = None, **options: Unpack[CheckOptions]) -> Result:
    """Look for a counterexample, and shrink it. The verdict is "refuted" or "unknown".

    It takes the arguments of :func:`prove`. Without a shape, a function is tried at many sizes.

    Other Parameters
    ----------------
    seed : int, default 0
        The same seed and ``max_examples`` give the same result.
    dtype : data-type, optional
        Of the inputs: floating, integer, bool or complex. By default float64, or the model's own.
    max_examples, max_seconds : optional
        The budget, in inputs or in time.
    bounds : (low, high), optional
        The least and greatest value of a pixel.
    images : array, list of arrays or Hypothesis strategy, optional
        Arrays are tried first. A strategy replaces the built-in one.
    progress : bool, optional
        Force the progress bar on or off. By default a terminal shows it once the search runs long.

    Examples
    --------
    >>> sc.search(lambda x: x.cumsum(-1), sc.Equivariance(sc.Flip())).counterexample.image.size
    2
    """
    usage, chosen = search_arguments(options)
    if leaves_sides_open(shape):
        return open_verdicts.by_search(OpenQuestion.of(model, property, shape, usage), chosen)
    return _with_sizes(partial(verdicts.by_search, options=chosen), Question.of(model, property, shape, usage))


def check(model: object, property: Property, shape: object = None, **options: Unpack[CheckOptions]) -> Result:
    """Prove a claim or, failing that, search for a counterexample. It takes the arguments of :func:`search`.

    After a proof about a module or a file, it runs one ordinary trial on the model itself, unless that would be costly.

    Examples
    --------
    >>> net = sc.Sequential(sc.Conv((3, 3)), sc.ReLU(), sc.MaxPool(2))
    >>> result = sc.check(net, sc.Equivariance(sc.Shift(1, 0)))
    >>> result.verdict, result.culprit
    ('refuted', '2')
    """
    usage, chosen = search_arguments(options)
    if leaves_sides_open(shape):
        return open_verdicts.by_proof_or_search(OpenQuestion.of(model, property, shape, usage), chosen)
    return _with_sizes(partial(verdicts.by_proof_or_search, options=chosen), Question.of(model, property, shape, usage))


def assert_holds(
    model: object, property: Property, shape: object = None, *, proof: bool = False, **options: Unpack[CheckOptions]
) -> Result:
    """:func:`check` for tests. It returns the result, or raises ``AssertionError`` with the result's text.

    It raises if the claim is refuted, if there was nothing to compare, or if ``proof`` is true and it is not proved.
    The error carries the result as its attribute ``result``.
    """
    __tracebackhide__ = True
    result = check(model, property, shape, **options)
    if result.verdict == "refuted" or result.empty or (proof and result.verdict != "proved"):
        error = AssertionError(str(result))
        error.result = result  # type: ignore[attr-defined]
        raise error
    return result


def search_arguments(given: CheckOptions) -> tuple[Usage, SearchOptions]:
    """The keywords, checked, and split into how to call the model and how to search."""
    own = [field.name for field in fields(SearchOptions)]
    chosen: dict[str, Any] = {name: value for name, value in given.items() if name in own}
    usage, options = Usage.of(given, own), SearchOptions(**chosen)
    return replace(usage, dtype=options.dtype), options


def _with_sizes(verdict: Callable[[Question], Result], question: Question) -> Result:
    result = verdict(question)
    return replace(result, size_search=SizesAround.of(question, result))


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
