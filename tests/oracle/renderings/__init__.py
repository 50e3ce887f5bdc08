"""One case as symconv's layers, as a PyTorch module or as an ONNX model."""

from functools import lru_cache
from importlib import import_module


@lru_cache(2)
def render(case):
    return import_module(f"{__name__}.{case.front_end}").render(case)


def run(case, model, x):
    """The model's output for a batch, computed by its own framework."""
    outputs = import_module(f"{__name__}.{case.front_end}").run(model, x)
    grid = () if case.layers[-1].kind == "global" else outputs.shape[-case.ndim :]
    return outputs.reshape(len(x), -1, *grid)


def model_shape(case, sides):
    """The shape of one input as the model takes it."""
    if case.front_end == "layers":
        return None if sides[0] is None else (*[case.channels] * (case.channels > 1), *sides)
    return (1, case.channels, *sides)
