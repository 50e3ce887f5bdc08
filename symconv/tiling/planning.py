"""``plan_tiles``: reads the user's arguments."""

from typing import Unpack

from symconv.arguments import byte_count, is_sequence, wholes
from symconv.errors import SymconvError
from symconv.frontends.recognition import open_model
from symconv.frontends.usage import Usage, UsageOptions
from symconv.graph.nodes import Layout
from symconv.tiling.graphs import input_layout, require_accepted, traced
from symconv.tiling.methods import Wish
from symconv.tiling.plan import TilePlan


def plan_tiles(
    model: object,
    shape: object = None,
    tile: object = None,
    *,
    memory: int | str | None = None,
    **options: Unpack[UsageOptions],
) -> TilePlan:
    """Plan to run a model in pieces, with the same output as on the whole image.

    By default the plan sweeps: it streams along one axis, so that no halo is computed twice, and cuts the others only
    as far as ``memory`` demands. Behind a layer that reads the whole image, such as a norm, it makes another pass.
    A small job that fits the budget whole is one call of the model.

    Parameters
    ----------
    model : layers, a PyTorch model, or an ONNX path or ModelProto
    shape : tuple of int, or a dict of them
        The whole input, exactly as the model takes it.
    tile : int or tuple of int, optional
        Asks for independent tiles through the model itself, with this core in input pixels, rounded up to the period.
        Where those cannot be exact, the plan sweeps in pieces that are no larger.
    memory : int or str, optional
        The most that a run may use beyond the model, its input and its output, in bytes or as text like "2GB".
        A sweep's default is 1 GB.
    output, inputs, axes, ndim
        As for :func:`analyze`.

    Raises
    ------
    SymconvError
        If the model rejects the shape, with the nearest that it takes; if ``memory`` is too little, with the least that
        will do; and for a layer that symconv cannot see into.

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
    budget = None if memory is None else byte_count(memory, "memory")
    opened, sizes = open_model(model, shape, Usage.of(options))
    if sizes is None or not all(isinstance(size, int) for size in sizes):
        raise SymconvError(f"{shape=} is not allowed; give the shape of the whole input, as the model takes it.")
    require_accepted(opened, sizes)
    graphs = traced(opened, sizes)
    core = None if tile is None else _core(tile, input_layout(graphs))
    return TilePlan(opened, graphs, Wish(core, budget))


def _core(tile: object, layout: Layout) -> tuple[int, ...]:
    shape, spatial = layout.shape, layout.spatial
    if is_sequence(tile) and len(tile) == len(shape) > len(spatial):
        # Written like the shape, it must leave the batch and the channels whole.
        sizes = wholes(tile, "tile", least=1)
        if all(sizes[axis] == side for axis, side in enumerate(shape) if axis not in spatial):
            tile = [sizes[axis] for axis in spatial]
    return wholes(tile, "tile", len(spatial), least=1)
