"""The calls that settle a claim."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from typing import Any, Unpack

from symconv import verdicts
from symconv.claims.properties import Property
from symconv.counterexamples.options import SearchOptions
from symconv.frontends.usage import Usage, UsageOptions
from symconv.proofs.every_size.question import OpenQuestion
from symconv.proofs.question import Question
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
        from symconv import open_verdicts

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
        from symconv import open_verdicts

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
        from symconv import open_verdicts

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
