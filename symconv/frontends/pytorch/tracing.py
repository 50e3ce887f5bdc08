"""Traces a module at one shape. Where that cannot be done, the whole module is opaque."""

import math

import numpy as np
import torch

from symconv import limits
from symconv.errors import SymconvError
from symconv.frontends import tensors as T
from symconv.frontends.pytorch.borrowing import borrowed, set_eval
from symconv.frontends.pytorch.calling import Call, gist
from symconv.frontends.pytorch.operators import whole_operators
from symconv.frontends.pytorch.origins import Origins
from symconv.frontends.pytorch.running import Runner
from symconv.frontends.pytorch.tracer import Fence, Stopped, Tracer
from symconv.graph.nodes import Graph, Origin
from symconv.randomness import watch_draws


def trace(call: Call, tracing: T.Tracing) -> Graph:
    try:
        output, drew = watch_draws(lambda: _follow(call, tracing, call.dtype))
        if drew:
            raise Stopped(Origin("", call.name), "draws random numbers")
        return tracing.finish(output)
    except Stopped as stopped:
        tracing.graph.origin = stopped.origin
        shape = _output_shape(call, tracing.input.shape)
        return tracing.finish(tracing.opaque(stopped.reason, shape, [tracing.input]))


def _follow(call: Call, tracing: T.Tracing, dtype: torch.dtype) -> T.Traced:
    whole = Origin("", call.name)
    with borrowed(call) as loan:
        tracer = Tracer(tracing, Origins(call.module, call.names), loan, call.device)
        image = tracer.stand_in(tracing.input, dtype)
        try:
            with whole_operators(), tracer, Fence(tracer):
                set_eval(call.module, loan)
                result = call(image)
        except Exception as error:
            if dtype is call.dtype and tracer.wanted_dtype not in (None, dtype):
                loan.restore()
                return _follow(call, tracing, tracer.wanted_dtype)
            if tracer.stopped is not None:
                raise tracer.stopped from None
            if tracer.rejected is not None:
                raise call.rejection(tracing.input.shape, *tracer.rejected) from error
            raise Stopped(whole, f"could not be traced ({gist(error)})") from None
        if tracer.stopped is not None:
            raise tracer.stopped
        if tracer.escapes:
            raise Stopped(whole, f"calls {tracer.escapes[0]} where symconv cannot follow, such as in another thread")
        if loan.randomness.has_moved():
            raise Stopped(whole, "draws random numbers")
        result = call.pick(result)
        output = tracer.value(result) if isinstance(result, torch.Tensor) else None
        if not isinstance(output, T.Traced):
            raise Stopped(whole, "returns something that symconv cannot trace back to its input")
        tracer.constants.outlast_the_loan()
    return output


def _output_shape(call: Call, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Found by running the module, which also tells whether it takes the shape at all."""
    if call.device.type == "meta" or math.prod(shape) > limits.SEARCH_VALUES:
        return shape  # nothing can be run, so nothing will be compared
    run = Runner(call, precise=False)
    try:
        output = run(np.random.default_rng(0).random(shape, np.float32))
    except SymconvError as error:
        try:
            output = run(np.zeros(shape, np.int64))  # the module may take tokens
        except SymconvError:
            raise error from error.__cause__
    return output.shape if output.size else ()
