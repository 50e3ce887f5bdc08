"""One case as symconv's layers, as a PyTorch module or as an ONNX model."""

from functools import lru_cache
from importlib import import_module

from tests.oracle.cases import BANDED, every_layer


def front_end(case):
    return import_module(f"{__name__}.{case.front_end}")


@lru_cache(2)
def render(case):
    return front_end(case).render(case)


def run(case, model, x):
    """The model's output for any number of images, computed by its own framework."""
    outputs = front_end(case).run(model, x.astype(case.dtype)).astype(float)
    grid = () if case.layers[-1].kind == "global" else outputs.shape[-case.ndim :]
    return outputs.reshape(len(x), -1, *grid)


def model_shape(case, sides):
    """The shape of one input as the model takes it. A side of ``None`` is open, unless the grid is infinite."""
    if case.front_end == "layers":
        return None if case.infinite and sides[0] is None else (*[case.channels] * (case.channels > 1), *sides)
    return (case.batch, case.channels, *sides)


def images_in(case, array):
    """An input of the model as the reference takes it."""
    return array.astype(float).reshape(case.batch, case.channels, *array.shape[-case.ndim :])


def usage(case):
    """The options that tell which axes hold positions, where the model may not."""
    if case.front_end == "layers":
        return {"ndim": case.ndim}
    if any(layer.kind in (*BANDED, "norm", "spectrum", "slice") or layer.style for layer in every_layer(case.layers)):
        return {"axes": tuple(range(2, 2 + case.ndim))}
    return {}
