"""The user's own images, in the layout and the dtype of the search."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from symconv.arguments import shape_text
from symconv.counterexamples.domain import Domain
from symconv.counterexamples.judge.harnesses.harness import Harness, Template
from symconv.counterexamples.options import SearchOptions, as_image
from symconv.errors import SymconvError
from symconv.frontends.model import Model


def domain_for(model: Model, other: Model | None, options: SearchOptions, example: np.ndarray | None = None) -> Domain:
    """The values of the inputs. A function has no dtype of its own, and takes that of the user's ``example``."""
    usual = model.dtype if example is None or model.is_transparent else example.dtype
    domain = Domain.of((usual if options.dtype is None else options.dtype).newbyteorder("="), options.bounds)
    return replace(domain, is_for_half=True) if other and other.dtype == np.float16 else domain


def as_array(image: object, model: Model) -> np.ndarray:
    """One of the user's images as the one array that the model takes."""
    checked = as_image(image)
    if model.packing is not None:
        if not isinstance(checked, Mapping):
            raise SymconvError(f"images holds an array; give a dict with one for each of {list(model.packing.names)}.")
        return model.packing.pack(checked)
    if isinstance(checked, Mapping):
        raise SymconvError("images holds a dict, but the model has one input; give arrays, or a dict as shape= too.")
    return checked


def given_arrays(options: SearchOptions, model: Model, template: Template | None) -> list[np.ndarray]:
    """The images that were given outright. An array that stacks several inputs counts as those."""
    arrays = [] if options.has_strategy else [as_array(image, model) for image in options.images or ()]
    return [image for array in arrays for image in (array if array.shape[1:] == template else [array])]


def fitted(array: np.ndarray, harness: Harness, *, bounded: bool) -> np.ndarray:
    template = harness.template
    if array.dtype != harness.domain.dtype or bounded:
        array = harness.domain.cast(array)
    if None not in template and np.squeeze(array).shape == tuple(n for n in template if n != 1):
        return array.reshape(harness.usual_shape)
    if array.ndim != len(template) or any(n not in (None, m) for n, m in zip(template, array.shape, strict=True)):
        wanted = shape_text("n" if side is None else side for side in template)
        raise SymconvError(f"images holds one of shape {array.shape}, but the inputs are {wanted}; give it so.")
    return array
