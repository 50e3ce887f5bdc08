"""Traces a model at one shape and dtype. Where that cannot be done, the whole model is opaque."""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import numpy as np
import torch

from symconv import limits
from symconv.errors import SymconvError
from symconv.frontends import tensors as T
from symconv.frontends.empty_outputs import RETURNS_NOTHING
from symconv.frontends.pytorch.borrowing import borrowed, set_eval
from symconv.frontends.pytorch.calling import Callee, Output, gist
from symconv.frontends.pytorch.contiguity import Answers, under_all_answers
from symconv.frontends.pytorch.fence import Fence
from symconv.frontends.pytorch.open_sizes.tracer import OpenTracer
from symconv.frontends.pytorch.operators import whole_operators
from symconv.frontends.pytorch.origins import Origins
from symconv.frontends.pytorch.running import Runner
from symconv.frontends.pytorch.tracer import Stopped, Tracer
from symconv.graph.nodes import Graph, Origin
from symconv.randomness import watch_draws


def graphs_of(callee: Callee, tracing: T.Tracing, *, is_example: bool = False) -> dict[str, Graph]:
    """The graph of each output.

    If the shape ``is_example`` of open sizes, it may be huge, and the shapes of opaque outputs are of no use. The model
    then runs only to confirm an error.
    """
    try:
        outputs, drew = watch_draws(lambda: _follow_as_run(callee, tracing))
        if drew:
            raise Stopped(Origin("", callee.name), "draws random numbers")
    except Stopped as stopped:
        if tracing.is_open:  # nothing tells the shapes of its outputs
            raise
        tracing.graph.origin = stopped.origin
        shapes = _output_shapes(callee, tracing.input.shape, may_run=not is_example or stopped.is_error)
        outputs = {name: tracing.opaque(stopped.reason, shape, [tracing.input]) for name, shape in shapes.items()}
    return {name: tracing.finish(output) for name, output in outputs.items()}


class _WrongDtype(Stopped):
    """The model rejects its input's dtype, and might take ``wanted``."""

    def __init__(self, stopped: Stopped, wanted: torch.dtype) -> None:
        super().__init__(stopped.origin, stopped.reason, is_error=True)
        self.wanted = wanted


def _follow_as_run(callee: Callee, tracing: T.Tracing) -> dict[str, T.Traced]:
    """Like a run, convert the input only if the model rejects its dtype."""
    *asked, last = callee.input_dtypes
    for dtype in asked:
        with suppress(SymconvError, _WrongDtype):
            return _follow(callee, tracing, dtype)
    try:
        return _follow(callee, tracing, last)
    except _WrongDtype as wrong:
        if callee.input_dtypes != [callee.dtype]:
            raise
        return _follow(callee, tracing, wrong.wanted)


def _follow(callee: Callee, tracing: T.Tracing, dtype: torch.dtype) -> dict[str, T.Traced]:
    return under_all_answers(partial(_follow_once, callee, tracing, dtype), tracing, Origin("", callee.name))


def _follow_once(callee: Callee, tracing: T.Tracing, dtype: torch.dtype, answers: Answers) -> dict[str, T.Traced]:
    whole = Origin("", callee.name)
    with borrowed(callee) as loan:
        tracer = (OpenTracer if tracing.is_open else Tracer)(
            tracing, Origins(callee.module, callee.names), loan, callee.device
        )
        moving = {name: tracer.stand_in(value, dtype) for name, value in tracing.unpacked().items()}
        try:
            with whole_operators(), tracer, Fence(tracer, answers):
                set_eval(callee.module, loan)
                result = callee(moving)
        except Exception as error:
            if tracer.stopped is not None and tracer.wanted_dtype is not None:
                raise _WrongDtype(tracer.stopped, tracer.wanted_dtype) from None
            if tracer.stopped is not None:
                raise tracer.stopped from None
            if tracer.rejected is not None:
                raise callee.rejection(tracing.input.shape, *tracer.rejected) from error
            raise Stopped(whole, f"could not be traced ({gist(error)})", is_error=True) from None
        finally:
            tracer.stand_ins.unmask()
        if tracer.stopped is not None:
            raise tracer.stopped
        if escapes := tracer.stand_ins.escapes:
            raise Stopped(whole, f"calls {escapes[0]} where symconv cannot follow, such as in another thread")
        if loan.has_drawn():
            raise Stopped(whole, "draws random numbers")
        outputs = {name: _traced(output, tracer, tracing, whole) for name, output in callee.outputs(result).items()}
        tracer.constants.outlast_the_loan()
    return outputs


def _traced(output: Output, tracer: Tracer, tracing: T.Tracing, whole: Origin) -> T.Traced:
    value = tracer.value(output) if isinstance(output, torch.Tensor) else None
    if isinstance(value, T.Traced):
        return value
    if isinstance(value, T.Complex) and isinstance(value.real, T.Traced):
        return value.whole()
    layer, tracing.graph.origin = tracing.graph.origin, whole
    is_empty = 0 in getattr(output, "shape", ())
    reason = RETURNS_NOTHING if is_empty else "returns something that symconv cannot trace back to its input"
    unknown = tracing.opaque(reason, _shape_of(output))
    tracing.graph.origin = layer
    return unknown


def _shape_of(output: Output) -> tuple[int, ...]:
    shape = tuple(getattr(output, "shape", ()))
    return shape if math.prod(shape) else ()


def _output_shapes(callee: Callee, shape: tuple[int, ...], *, may_run: bool) -> Mapping[str, tuple[int, ...]]:
    """Found by running the model, which also tells whether it takes the shape at all."""
    if not may_run or callee.device.type == "meta" or math.prod(shape) > limits.SEARCH_VALUES:
        return dict.fromkeys(callee.structure.paths, shape)  # nothing can be run, so nothing will be compared
    run = Runner(callee, precise=False)
    image = np.random.default_rng(0).random(shape, np.float32)
    if len(callee.input_dtypes) > 1 or callee.input_dtypes[0].is_complex:
        image = (image if image.dtype.kind == np.dtype(callee.usage.dtype).kind else 1 + image).astype(
            callee.usage.dtype
        )
    try:
        outputs = run(image)
    except SymconvError as error:
        try:
            outputs = run(np.zeros(shape, np.int64))  # the model may take tokens
        except SymconvError:
            raise error from error.__cause__
    return {name: _shape_of(output) for name, output in outputs.items()}
