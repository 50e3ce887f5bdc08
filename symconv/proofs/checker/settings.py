"""Turns a claim about a model into the settings that a proof must cover."""

from collections.abc import Iterator
from dataclasses import replace

from symconv.arguments import shape_text
from symconv.claims.actions import Matrix
from symconv.claims.properties import Case, Equivariance, Invariance, Property
from symconv.claims.symmetries import Orthogonal, Roll, Translation
from symconv.errors import SymconvError
from symconv.frontends.model import Model, Shape
from symconv.graph.background import check_pools_converge
from symconv.graph.nodes import Graph, Layout
from symconv.proofs.checker.channels import ChannelMap, stated
from symconv.proofs.checker.facts import Setting
from symconv.proofs.checker.lemmas import Turning
from symconv.proofs.checker.regrouping import regrouped
from symconv.proofs.checker.wholes import OwnSymbol
from symconv.proofs.question import Question


class OtherShapeError(SymconvError):
    """The model rejects the shape of the turned input."""


def cases_of(claim: Property, graph: Graph) -> tuple[Case, ...]:
    """The cases of a claim, after checking that it makes sense for this model."""
    layout = graph.input_layout
    cases = claim.cases(len(layout.shape), layout.spatial)
    check_pools_converge(graph)
    if graph.opaque is not None:
        return cases
    if claim.stride is not None and len(claim.stride) not in (1, graph.ndim):
        raise SymconvError(f"stride has {len(claim.stride)} entries; give one, or one for each of {graph.ndim} axes.")
    for case in cases:
        _channel_map(case.input_matrix, layout, graph.input.channels, "input_channels")
        _channel_map(case.output_matrix, graph.output_layout, graph.output.channels, "channels")
    if isinstance(claim, Equivariance) and claim.channels is None and not any(graph.output.grid):
        raise SymconvError(
            f"property={claim!r} needs an output with a grid to move, but this model's output has none. "
            f"Use Invariance({claim.symmetry!r})."
        )
    return cases


def _channel_map(matrix: Matrix | None, layout: Layout, channels: int, name: str) -> ChannelMap:
    if matrix is None:
        return None
    sizes = [size for axis, size in enumerate(layout.shape) if axis not in layout.axes and size > 1]
    if len(matrix) not in (channels, *sizes[-1:], 1):
        where = "input" if name == "input_channels" else "output"
        raise SymconvError(
            f"{name} acts on {len(matrix)} channels, but the {where} has {(sizes or [1])[-1]}. Resize the matrices."
        )
    return stated(matrix, channels // len(matrix))


def settings_for(question: Question, case: Case) -> Iterator[Setting]:
    """The readings of one case, any of which is enough to prove. A turn by an angle has none."""
    model, claim, shape, _ = question
    plain, element = model.graph(shape), case.element
    assert plain is not None
    layout = plain.input_layout
    axes = [layout.axes.index(axis) for axis in element.locate(len(layout.shape), layout.spatial)]
    source, signs, shifts = list(range(plain.ndim)), [1] * plain.ndim, [0] * plain.ndim
    moved = plain
    if isinstance(element, Translation):
        every = [OwnSymbol(f"delta_{axis}", integer=True) for axis in axes]
        for axis, offset in zip(axes, element.offsets or every, strict=True):
            shifts[axis] = offset
    elif isinstance(element, Orthogonal):
        for axis, origin, sign in zip(axes, element.source, element.signs, strict=True):
            source[axis], signs[axis] = axes[origin], sign
        moved = plain if shape is None else _turned_graph(model, shape, layout, source)
    else:
        return
    traced = plain.opaque is None
    setting = Setting(
        claim,
        case,
        moved,
        plain,
        Turning(tuple(source), tuple(signs)),
        tuple(shifts),
        _channel_map(case.input_matrix, layout, plain.input.channels, "input_channels"),
        _channel_map(case.output_matrix, plain.output_layout, plain.output.channels, "channels") if traced else None,
        wraps=isinstance(element, Roll),
    )
    if isinstance(claim, Invariance) and any(shifts) and not setting.wraps and not plain.infinite:
        # While the content stays in the frame, a shift is also a roll.
        yield from (replace(setting, framed=True), replace(setting, wraps=True))
        return
    yield setting
    if not isinstance(element, Orthogonal):
        return
    if (turning := _without_single_pixels(setting)) != setting.turning:
        yield replace(setting, turning=turning)
    if (flat := regrouped(plain)) is not plain:
        yield replace(setting, moved=regrouped(moved), plain=flat)


def _without_single_pixels(setting: Setting) -> Turning:
    """The same turn, less what it does to axes of one pixel, where it moves nothing."""
    source, signs = setting.turning
    ends = [setting.plain.input, *[setting.plain.output] * isinstance(setting.claim, Equivariance)]
    single = [all(node.sides[k] == 1 for node in ends) for k in source]
    stays = all(single[axis] or k == axis for axis, k in enumerate(source))
    signs = tuple(1 if is_single else sign for is_single, sign in zip(single, signs, strict=True))
    return Turning(tuple(sorted(source)) if stays else source, signs)


def _turned_graph(model: Model, shape: Shape, layout: Layout, source: list[int]) -> Graph:
    sizes = list(shape)
    for axis, origin in zip(layout.spatial, source, strict=True):
        sizes[axis] = shape[layout.spatial[origin]]
    try:
        graph = model.graph(tuple(sizes))
    except SymconvError as error:
        raise OtherShapeError(f"the model rejects the turned shape {shape_text(sizes)}: {error}") from error
    assert graph is not None
    if graph.input_layout.axes != layout.axes:
        raise OtherShapeError(f"the model takes other axes for space at the turned shape {shape_text(sizes)}.")
    return graph
