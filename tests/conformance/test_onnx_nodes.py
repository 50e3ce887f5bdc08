"""ONNX's own node tests, from the installed package: each output's graph gives the expected values, or is opaque."""

import warnings
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from symconv.errors import SymconvError
from symconv.frontends.recognition import as_model
from symconv.frontends.usage import Usage
from symconv.graph.evaluation import evaluate

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

pytestmark = pytest.mark.conformance

LEAST_COMPARED = 1150


def as_array(value):
    """Sequences and absent values stay as they are."""
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def is_a_model_of_an_image(graph, inputs, outputs):
    """Whether it takes and gives tensors of numbers, and its first input has an axis and a value."""
    return (
        all(value.type.HasField("tensor_type") for value in (*graph.input, *graph.output))
        and all(array.dtype.kind not in "OSU" for array in (*inputs, *outputs))
        and len(inputs) > 0
        and inputs[0].ndim > 0
        and inputs[0].size > 0
    )


def is_close(found, expected, case):
    """Within the case's own tolerance, or the rounding of its dtype: the graph is evaluated in float64."""
    rounding = {"float16": 2**-8, "bfloat16": 2**-5, "float32": 2**-19, "float64": 2**-48}.get(expected.dtype.name, 0)
    expected = expected.astype(float)
    slack = case.atol + rounding * np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return found.shape == expected.shape and np.allclose(found, expected, case.rtol, slack, equal_nan=True)


def traced(model, usage, shape):
    """If symconv asks which axes hold positions, the answer is ONNX's usual one: those after batch and channels."""
    try:
        return as_model(model, usage).graph(shape)
    except SymconvError as error:
        if "does not settle which axes" not in str(error):
            raise
    return as_model(model, replace(usage, axes=tuple(range(2, len(shape))))).graph(shape)


def outcomes(case, inputs, outputs):
    image, names = inputs[0], [value.name for value in case.model.graph.input]
    for value, expected in zip(case.model.graph.output, outputs, strict=True):
        usage = Usage(output=value.name, inputs=dict(zip(names[1:], inputs[1:], strict=True)))
        try:
            graph = traced(case.model, usage, image.shape)
            found = None if graph.opaque else evaluate(graph, image.astype(float))
        except Exception as error:
            yield "raises", f"{case.name}: {error!r}"
        else:
            yield "opaque" if found is None else "equal" if is_close(found, expected, case) else "wrong", case.name


@pytest.fixture(scope="module")
def cases_by_outcome():
    from onnx.backend.test.loader import load_model_tests

    found = defaultdict(set)
    with warnings.catch_warnings(action="ignore"):  # some cases overflow or divide by zero on purpose
        for case in load_model_tests(kind="node"):
            for data in case.data_sets:
                inputs, outputs = ([as_array(value) for value in values] for values in data)
                if is_a_model_of_an_image(case.model.graph, inputs, outputs):
                    for outcome, name in outcomes(case, inputs, outputs):
                        found[outcome].add(name)
    print({outcome: len(names) for outcome, names in found.items()})
    return found


@pytest.mark.parametrize("outcome", ["wrong", "raises"])
def test_every_case_is_equal_or_opaque(cases_by_outcome, outcome):
    assert sorted(cases_by_outcome[outcome]) == []


def test_most_cases_are_compared(cases_by_outcome):
    assert len(cases_by_outcome["equal"]) >= LEAST_COMPARED
