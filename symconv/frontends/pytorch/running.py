"""Runs the user's module on arrays, and keeps count of the precision that it computes in."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch._ops import HigherOrderOperator

from symconv.errors import SymconvError
from symconv.frontends.pytorch.borrowing import Loan, borrowed, set_eval
from symconv.frontends.pytorch.calling import Call
from symconv.frontends.pytorch.operators import (
    COMPOSITE,
    Mode,
    describe,
    replaced,
    tensors_in,
    to_numpy,
    whole_operators,
)
from symconv.frontends.pytorch.randomness import RandomState

Widening = dict[torch.dtype, torch.dtype]

# NumPy has no dtype as coarse as bfloat16, so its rounding could not be reported.
_USUAL: Widening = {torch.bfloat16: torch.float32}
_PRECISE: Widening = {
    **dict.fromkeys((torch.bfloat16, torch.float16, torch.float32), torch.float64),
    torch.complex64: torch.complex128,
}


class _Watch(Mode):
    """Widens what each operator computes with, and notes the fewest bytes of any real number that one returns."""

    def __init__(self, loan: Loan, widening: Widening) -> None:
        super().__init__()
        self._loan, self._widening, self.itemsize = loan, widening, 8

    def __torch_dispatch__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        kwargs = kwargs or {}
        if isinstance(func, HigherOrderOperator):  # such as torch.cond, whose branches run unwatched
            return self._noted(func(*args, **kwargs))
        operator = describe(func)
        targets = operator.targets(args, kwargs)
        if not operator.is_view and not any(target.dtype in self._widening for target in targets):
            args, kwargs = self._widened(args, kwargs)
        if operator.is_composite:
            with self:
                return func._op_dk(COMPOSITE, *args, **kwargs)
        if operator.is_view and operator.name != "lift_fresh":
            return func(*args, **kwargs)
        for target in targets:
            self._loan.before(target)
        result = func(*args, **kwargs)
        if "dtype" in operator.arguments and not targets and getattr(result, "dtype", None) in self._widening:
            result = func(*args, **{**kwargs, "dtype": self._widening[result.dtype]})
        self._loan.after(operator, result)
        return self._noted(result)

    def _noted(self, result: Any) -> Any:
        for tensor in tensors_in([result]):
            if (tensor.is_floating_point() or tensor.is_complex()) and tensor.numel():
                self.itemsize = min(self.itemsize, tensor.dtype.to_real().itemsize)
        return result

    def _widened(self, args: tuple, kwargs: dict) -> tuple[tuple, dict]:
        if any(tensor.dtype in self._widening for tensor in tensors_in((*args, *kwargs.values()))):
            args, kwargs = replaced((args, kwargs), lambda x: x.to(self._widening.get(x.dtype, x.dtype)))
        if kwargs.get("dtype") in self._widening:
            kwargs = {**kwargs, "dtype": self._widening[kwargs["dtype"]]}
        return args, kwargs


@contextmanager
def _true_float32(device: torch.device) -> Iterator[None]:
    """Keep the back ends from computing float32 in TF32 or bfloat16."""
    backends = torch.backends
    on_gpu = (backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul)
    settings = on_gpu if device.type == "cuda" else (backends.mkldnn.conv, backends.mkldnn.matmul)
    coarse = [(setting, setting.fp32_precision) for setting in settings if setting.fp32_precision in ("tf32", "bf16")]
    try:
        for setting, _ in coarse:
            setting.fp32_precision = "ieee"
        yield
    finally:
        for setting, precision in coarse:
            setting.fp32_precision = precision


def _native(image: np.ndarray) -> np.ndarray:
    """A copy that PyTorch can take, and that the module may write to."""
    return np.array(image, float if image.dtype == object else image.dtype.newbyteorder("="), order="C")


def _dtype_of(image: np.ndarray) -> torch.dtype:
    return torch.from_numpy(_native(image[(slice(0),) * image.ndim])).dtype


class Runner:
    """The module as a function of arrays. Each call finds the module as the user left it."""

    def __init__(self, call: Call, *, precise: bool) -> None:
        if call.device.type == "meta":
            raise SymconvError(f"{call.name} is on the meta device, so it cannot run; load its weights first.")
        self._call, self._precise = call, precise
        # Random numbers go on from call to call, or a random model would pass for a deterministic one.
        self._stream: RandomState | None = None

    def __call__(self, image: np.ndarray) -> np.ndarray:
        if image.dtype.kind not in "biufcO":
            raise SymconvError(f"the image has the dtype {image.dtype}; give an array of numbers.")
        attempts = self._attempts(image)
        errors: dict[torch.dtype, Exception] = {}
        for dtype, widening in attempts:
            try:
                return self._run(image, widening.get(dtype, dtype), widening)
            except SymconvError:
                raise
            except Exception as error:
                errors.setdefault(dtype, error)
        cause = errors.get(self._call.dtype) or errors[attempts[0][0]]
        raise self._call.rejection(image.shape, cause) from cause

    def _attempts(self, image: np.ndarray) -> list[tuple[torch.dtype, Widening]]:
        """The ways to run the module, best first. One with no weights takes the image's own dtype."""
        own = _dtype_of(image)
        usual, precise = [(self._call.dtype, _USUAL)], [(torch.float64, _PRECISE)]
        if own.is_complex:
            return [(own, _PRECISE if self._precise else _USUAL)]
        if own is not self._call.dtype:
            usual.insert(int(self._call.has_weights or not own.is_floating_point), (own, _USUAL))
        return precise + usual if self._precise else usual + precise

    def _run(self, image: np.ndarray, dtype: torch.dtype, widening: Widening) -> np.ndarray:
        call = self._call
        with borrowed(call) as loan, _true_float32(call.device):
            tensor = self._tensor(image, dtype)
            if self._stream is not None:
                self._stream.restore()
            # Weights must be widened before an operator compares their dtype with its input's.
            with whole_operators() if call.dtype in widening else nullcontext(), _Watch(loan, widening) as watch:
                set_eval(call.module, loan)
                result = call.pick(call(tensor))
            if loan.randomness.has_moved():
                self._stream = loan.random_state()
            output = np.array(to_numpy(result) if isinstance(result, torch.Tensor) else result)
        return self._rounded(output, min(watch.itemsize, dtype.itemsize if dtype.is_floating_point else 8))

    def _tensor(self, image: np.ndarray, dtype: torch.dtype) -> torch.Tensor:
        return torch.from_numpy(_native(image)).to(self._call.device, dtype)

    def _rounded(self, output: np.ndarray, itemsize: int) -> np.ndarray:
        """``output`` in a dtype that tells the precision that it was computed in."""
        if output.dtype.kind == "f" and output.itemsize > itemsize:
            return output.astype(f"f{max(itemsize, 2)}")
        return output.astype(np.complex64) if output.dtype.kind == "c" and itemsize < 8 else output


class Inference(Runner):
    """Gives what a plain call of the module would, and converts only an image whose dtype the module rejects."""

    def __init__(self, call: Call) -> None:
        super().__init__(call, precise=False)
        # PyTorch's CPU convolutions are fastest with the channels last in memory, but a view of such a map can fail.
        self._channels_last = (call.device.type, call.dtype) == ("cpu", torch.float32)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        if self._channels_last:
            try:
                return super().__call__(image)
            except SymconvError:
                self._channels_last = False
        return super().__call__(image)

    def _attempts(self, image: np.ndarray) -> list[tuple[torch.dtype, Widening]]:
        own = _dtype_of(image)
        return [(dtype, _USUAL) for dtype in dict.fromkeys((own, own if own.is_complex else self._call.dtype))]

    def _tensor(self, image: np.ndarray, dtype: torch.dtype) -> torch.Tensor:
        tensor = super()._tensor(image, dtype)
        if self._channels_last and image.ndim in (4, 5):
            return tensor.clone(memory_format=torch.channels_last if image.ndim == 4 else torch.channels_last_3d)
        return tensor

    def _rounded(self, output: np.ndarray, itemsize: int) -> np.ndarray:
        return output
