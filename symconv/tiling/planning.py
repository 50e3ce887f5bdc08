"""``plan_tiles``: reads the user's arguments."""

from typing import Any, Unpack

from symconv.arguments import is_sequence, wholes
from symconv.errors import SymconvError
from symconv.frontends.recognition import open_model
from symconv.frontends.usage import Usage, UsageOptions
from symconv.graph.nodes import Layout
from symconv.tiling.graphs import traced
from symconv.tiling.plan import TilePlan


def plan_tiles(model: Any, shape: Any = None, tile: Any = 512, **options: Unpack[UsageOptions]) -> TilePlan:
    """Plan to run a model tile by tile, with the same output as on the whole image.

    The model is traced at the size of each kind of tile, to see that it computes there what it does on the whole.

    Parameters
    ----------
    model : layers, torch.nn.Module, or an ONNX path or ModelProto
    shape : tuple of int
        The whole input, exactly as the model takes it.
    tile : int or tuple of int
        The core of a tile in input pixels, for each spatial axis. It is rounded up to the period.
    output, inputs, axes, ndim
        As for :func:`analyze`.

    Raises
    ------
    SymconvError
        If tiles cannot be exact: behind a layer that reads the whole image, the position or the size, or that pads
        circularly along an axis that is cut. The message names the layer, and what to use in its place.

    Examples
    --------
    >>> blur = sc.Conv(weights=np.ones((5, 5)), padding="same")
    >>> plan = sc.plan_tiles(blur, (100, 70), tile=32)
    >>> plan.halo, len(plan)
    ((2, 2), 12)
    >>> image = np.random.default_rng(0).random((100, 70))
    >>> np.allclose(plan.run(image), blur(image))
    True
    """
    opened, sizes = open_model(model, shape, Usage.of(options))
    if sizes is None or not all(isinstance(size, int) for size in sizes):
        raise SymconvError(f"{shape=} is not allowed; give the shape of the whole input, as the model takes it.")
    graphs = traced(opened, sizes)
    return TilePlan(opened, graphs, _core(tile, next(iter(graphs.values())).input_layout))


def _core(tile: Any, layout: Layout) -> tuple[int, ...]:
    shape, spatial = layout.shape, layout.spatial
    if is_sequence(tile) and len(tile) == len(shape) > len(spatial):
        # Written like the shape, it must leave the batch and the channels whole.
        sizes = wholes(tile, "tile", least=1)
        if all(sizes[axis] == side for axis, side in enumerate(shape) if axis not in spatial):
            tile = [sizes[axis] for axis in spatial]
    return wholes(tile, "tile", len(spatial), least=1)
