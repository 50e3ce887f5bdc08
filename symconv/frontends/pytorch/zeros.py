"""The blank tensors that a model makes while it is traced, such as the one into which a tiler writes its tiles."""

import numpy as np
import torch

from symconv.frontends.pytorch.operators import Invocation

_MANY_BYTES = 2**24
_AS_EMPTY = {
    "zeros": torch.ops.aten.empty.memory_format,
    "zeros_like": torch.ops.aten.empty_like.default,
    "new_zeros": torch.ops.aten.new_empty.default,
}


def makes_zeros(call: Invocation) -> bool:
    """An empty tensor is made of zeros too, so that what it happens to hold cannot reach the graph."""
    name = call.operator.name
    return "empty" in name or (name in _AS_EMPTY and not call.targets)


def zeros_made_by(call: Invocation) -> torch.Tensor:
    """NumPy's zeros take no memory until they are written, and a trace seldom writes them."""
    func = _AS_EMPTY.get(call.operator.name, call.func) if call.func._overloadname == "default" else call.func
    blank = func(*call.args, **call.kwargs)
    if not blank.is_cpu or blank.layout is not torch.strided or call.targets or blank.nbytes < _MANY_BYTES:
        return blank.zero_()
    memory = torch.from_numpy(np.zeros(blank.untyped_storage().nbytes(), np.uint8)).untyped_storage()
    return blank.set_(memory, 0, blank.shape, blank.stride())
