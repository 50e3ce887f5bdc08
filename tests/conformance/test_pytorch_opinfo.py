"""Holds the PyTorch front end against the samples that PyTorch tests its own operators with.

Each sample becomes a module whose input is one of the sample's tensors. If PyTorch runs it, the graph must be opaque or
compute the same; if PyTorch rejects it, the graph must be opaque or the trace must refuse.
"""

from collections import Counter
from functools import cache

import numpy as np
import pytest

from symconv.errors import SymconvError
from symconv.frontends.recognition import as_model
from symconv.frontends.usage import Usage
from symconv.graph.evaluation import evaluate
from tests.pytorch.lowering import Lambda, torch

from torch.utils._pytree import tree_flatten, tree_unflatten  # isort: skip

pytestmark = [pytest.mark.conformance, pytest.mark.filterwarnings("ignore")]

#: For each dtype, the fewest outputs that must have been compared.
FLOORS = {"float32": 7000, "float64": 7000, "int64": 3800, "int32": 3800, "int8": 3800, "uint8": 3800, "bool": 1100}
INPUT_DTYPES = {getattr(torch, name) for name in (*FLOORS, "float16", "int16")}
LARGEST_INPUT = 20_000
MOST_OUTPUTS = 3
PROBES = 8
# Their results are whatever memory held, so there is nothing to compare.
UNINITIALISED = {"empty_like", "new_empty", "new_empty_strided", "resize_", "resize_as_"}
TO_INTEGERS = {"byte", "char", "short", "int", "long"}


@cache
def operators():
    pytest.importorskip("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    return [op for op in op_db if op.name not in UNINITIALISED and op.supported_dtypes("cpu")]


def samples(op, dtype):
    """Also in a dtype that the operator does not support, if PyTorch can make them."""
    try:
        return list(op.sample_inputs("cpu", dtype))
    except Exception:
        if op.supports_dtype(dtype, "cpu"):
            raise
        return []


def sampled(ops, dtype):
    return ((op, samples(op, getattr(torch, dtype))) for op in ops)


def as_module(call, sample, place):
    """The numbers of the sample's tensor at ``place`` in float64, and a function of them that returns a list."""
    leaves, tree = tree_flatten((sample.input, sample.args, sample.kwargs))
    places = [n for n, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)][place:]
    if not places or (tensor := leaves[places[0]]).layout is not torch.strided or tensor.dtype not in INPUT_DTYPES:
        return None
    if not 0 < tensor.numel() <= LARGEST_INPUT or (tensor.dtype is torch.int64 and tensor.double().abs().max() > 2**53):
        return None

    def function(x):
        given = [leaf.clone() if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]
        given[places[0]] = x.reshape(tensor.shape).to(tensor.dtype, copy=True)
        first, args, kwargs = tree_unflatten(given, tree)
        result = call(first, *args, **kwargs)
        return list(result) if isinstance(result, list | tuple) else [result]

    return torch.atleast_1d(tensor.detach()).double().contiguous(), function, tensor


def graph_of(function, shape):
    """If symconv asks which axes hold positions, the answer is PyTorch's usual one: those after batch and channels."""
    try:
        return as_model(Lambda(function)).graph(shape)
    except SymconvError as error:
        if "does not settle which axes" not in str(error):
            raise
    return as_model(Lambda(function), Usage(axes=tuple(range(2, len(shape))))).graph(shape)


def outcomes(call, sample, place):
    """For each output one of "equal", "opaque" and "refused", or else what is wrong."""
    if (case := as_module(call, sample, place)) is None:
        return
    image, function, tensor = case
    try:
        expected = function(image)
    except Exception as error:
        yield rejected(function, image, error)
        return
    for index, output in enumerate(expected[:MOST_OUTPUTS]):
        if isinstance(output, torch.Tensor) and output.layout is torch.strided and output.numel():
            rounding = max(
                (torch.finfo(x.dtype).eps for x in (tensor, output.real) if x.is_floating_point()), default=0
            )
            yield compared(lambda x, index=index: function(x)[index], image, output, rounding**0.5)


def rejected(function, image, error):
    try:
        graph = graph_of(lambda x: function(x)[0], tuple(image.shape))
    except SymconvError:
        return "refused"
    return "opaque" if graph.opaque else f"lowered, though PyTorch says: {str(error)[:80]}"


def needs_its_own_numbers(function, image):
    try:
        function(torch.zeros_like(image))
    except Exception:
        return True
    return False


def compared(function, image, expected, tolerance):
    dtypes = []

    def noting_dtype(x):
        result = function(x)
        dtypes.append(result.dtype)
        return result

    try:
        graph = graph_of(noting_dtype, tuple(image.shape))
        if graph.opaque:
            return "opaque"
        with np.errstate(all="ignore"):
            actual = evaluate(graph, image.numpy()).astype(complex if expected.is_complex() else float)
    except Exception as error:
        if isinstance(error, SymconvError) and needs_its_own_numbers(function, image):
            return "opaque"  # so it was run to find its shape, on numbers that it does not take
        return f"raises {error!r:.160}"
    if (dtypes[0], actual.shape) != (expected.dtype, expected.shape):
        return f"{dtypes[0]} {actual.shape} in place of {expected.dtype} {tuple(expected.shape)}"
    if expected.is_complex():
        actual, expected = np.stack([actual.real, actual.imag], -1), torch.view_as_real(expected.resolve_conj())
    # Rounding to the result's dtype turns what overflows it into infinity.
    actual = torch.tensor(actual).to(expected.dtype if expected.is_floating_point() else torch.float64).double()
    expected = expected.detach().double()
    scale = expected.nan_to_num(0, 0, 0).abs().median().clamp(min=1).item()
    is_close = torch.isclose(actual, expected, tolerance, tolerance * scale, equal_nan=True)
    return "equal" if is_close.all() else f"{actual[~is_close][0]} in place of {expected[~is_close][0]}"


def tally(cases, place=0, in_place=False, thorough=False):
    """``cases`` holds each operator with its samples. Unless ``thorough``, one that is always opaque gets a few."""
    counts, faults = Counter(), []
    for op, own in cases:
        probes = range(0, len(own), 1 + len(own) // PROBES)
        seen = set()
        for number in [*probes, *(number for number in range(len(own)) if number not in probes)]:
            if number not in probes and seen == {"opaque"} and not thorough:
                break
            for outcome in outcomes(op.inplace_variant if in_place else op.op, own[number], place):
                is_fine = outcome in ("equal", "opaque", "refused")
                counts[outcome if is_fine else "wrong"] += 1
                seen.add(outcome)
                if not is_fine:
                    faults.append(f"{op.full_name}: {outcome}; {own[number].summary():.240}")
    print(dict(counts))
    return counts, faults


@pytest.mark.parametrize("dtype", FLOORS)
def test_every_sample_is_equal_or_opaque(dtype):
    counts, faults = tally(sampled(operators(), dtype), thorough=dtype == "float32")
    assert not faults, "\n".join(faults)
    assert counts["equal"] >= FLOORS[dtype]


@pytest.mark.parametrize(("dtype", "floor"), [("float64", 2200), ("uint8", 700)])
def test_the_second_tensor_as_the_input(dtype, floor):
    counts, faults = tally(sampled(operators(), dtype), 1)
    assert not faults, "\n".join(faults)
    assert counts["equal"] >= floor


@pytest.mark.parametrize(("dtype", "floor"), [("float64", 330), ("uint8", 210)])
def test_writing_in_place(dtype, floor):
    writers = [op for op in operators() if op.inplace_variant]
    counts, faults = tally(sampled(writers, dtype), in_place=True)
    assert not faults, "\n".join(faults)
    assert counts["equal"] >= floor


def test_infinities_and_nan_are_equal_or_opaque():
    """Pointwise operators have further samples, with extreme values. Casting those to an integer is undefined."""
    floating = [op for op in operators() if op.supports_dtype(torch.float64, "cpu") and op.name not in TO_INTEGERS]
    pointwise = [op for op in floating if type(op).__name__.endswith("UfuncInfo")]
    cases = ((op, op.reference_inputs("cpu", torch.float64)) for op in pointwise)
    counts, faults = tally((op, [x for x in own if not torch.as_tensor(x.input).isfinite().all()]) for op, own in cases)
    assert not faults, "\n".join(faults)
    assert counts["equal"] >= 550


def test_what_pytorch_rejects_is_not_lowered():
    with_errors = [op for op in operators() if op.error_inputs_func]
    counts, faults = tally((op, [case.sample_input for case in op.error_inputs("cpu")]) for op in with_errors)
    assert not faults, "\n".join(faults)
    assert counts["refused"] >= 380
