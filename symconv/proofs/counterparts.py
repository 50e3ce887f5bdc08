"""Opens the two models of a claim that compares them, and tells which of their outputs go together."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from symconv.errors import SymconvError
from symconv.frontends.axes import UnsettledAxes
from symconv.frontends.model import Model, Shape
from symconv.frontends.outputs import Value
from symconv.frontends.recognition import open_model
from symconv.frontends.usage import Usage
from symconv.graph.nodes import Graph
from symconv.wording import plural

Opened = tuple[Model, Model, Shape | None]


@contextmanager
def about_the_other() -> Iterator[None]:
    """Say of an error that it is the other model's."""
    try:
        yield
    except SymconvError as error:
        raise type(error)(f"the other model must take the same input as the first, but {error}") from error.__cause__


def open_both(source: object, other: object, shape: object, usage: Usage) -> Opened:
    """The model, the other one, and the shape to work at, which either may declare."""
    try:
        return _opened(source, other, shape, usage)
    except UnsettledAxes:
        # Whether two arrays are equal does not depend on which of their axes hold positions.
        return _opened(source, other, shape, replace(usage, moved_axes=(1,)))


def _opened(source: object, other: object, shape: object, usage: Usage) -> Opened:
    if shape is None:
        shape = _declared(source, usage) or _declared(other, usage)
    model, sizes = open_model(source, shape, usage, symbolic=False)
    with nullcontext() if shape is None else about_the_other():
        counterpart, _ = open_model(other, shape, usage, symbolic=False)
    ndim = model.ndim or counterpart.ndim  # layers of any rank take that of the others
    if sizes is None and model.is_transparent != counterpart.is_transparent:
        from symconv.frontends.function import FunctionModel

        # A function has no infinite grid, so the layers beside it are run at many sizes too.
        usage = replace(usage, ndim=usage.ndim or ndim)
        return FunctionModel(source, usage), FunctionModel(other, usage), None
    if sizes is None and model.is_transparent and usage.ndim is None and ndim:
        model, counterpart = (own.reopened(own.source, replace(usage, ndim=ndim)) for own in (model, counterpart))
    if all(type(side) is int for side in sizes or ()):
        graphs = model.graphs(sizes)
        with about_the_other():
            theirs = counterpart.graphs(sizes)
        _check_unknowns(graphs, theirs)
        layouts = {graph.input_layout for graph in (*graphs.values(), *theirs.values())}
        if len(layouts) > 1 and usage.axes is None and model.runs_own_code:
            # A streamer of single frames does not show which axis is time. Any choice gives the same arrays.
            whole = min((*graphs.values(), *theirs.values()), key=lambda graph: len(graph.nodes))
            return _opened(source, other, shape, replace(usage, axes=whole.input_layout.spatial))
    return model, counterpart, sizes


def _declared(source: object, usage: Usage) -> Shape | None:
    """The shape that a model declares, as an ONNX file may. Any error shows once it is opened in earnest."""
    try:
        return None if callable(source) else open_model(source, None, usage)[1]
    except SymconvError:
        return None


def _check_unknowns(*outputs: Mapping[str, Graph]) -> None:
    """Unknown weights are the same where their names are, so two models that name theirs apart could never agree."""
    own, other = ({u.name: u for graph in graphs.values() for u in graph.unknowns} for graphs in outputs)
    way_out = "Give the layers numbers or SymPy symbols as weights=."
    for name in own.keys() & other.keys():
        if own[name].shape != other[name].shape:
            raise SymconvError(
                f"the unknown weights {name!r} have the shape {own[name].shape} in the model and {other[name].shape} "
                f"in the other, so they cannot be the same. {way_out}"
            )
    ours, theirs = ([n for n, u in a.items() if n not in b and not u.symbol] for a, b in ((own, other), (other, own)))
    if ours and theirs:
        raise SymconvError(
            f"the model has the unknown weights {ours[0]!r} and the other has {theirs[0]!r}, and only unknowns of one "
            f"name are the same. {way_out}"
        )


def matched_outputs(own: Mapping[str, object], other: Mapping[str, Value]) -> Mapping[str, Value]:
    """For each output of the model, the other's: by name if the names are the same, and else by order."""
    if own.keys() == other.keys():
        return other
    if len(own) != len(other):
        raise SymconvError(
            f"the model returns {len(own)} {plural('output', len(own))} and the other {len(other)}, so they cannot "
            "be matched. Pick one of each with output=, or wrap a model in a function that returns the same."
        )
    return dict(zip(own, other.values(), strict=True))
