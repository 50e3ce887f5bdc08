"""Runs the user's model on arrays, and keeps count of the precision that it computes in."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
import torch
from torch._ops import OpOverload

from symconv.errors import CannotRun, SymconvError
from symconv.frontends.pytorch.borrowing import Loan, borrowed, set_eval
from symconv.frontends.pytorch.calling import Callee
from symconv.frontends.pytorch.operators import (
    COMPOSITE,
    Mode,
    describe,
    replaced,
    tensors_in,
    to_numpy,
    whole_operators,
)
from symconv.frontends.pytorch.precision import in_true_float32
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

    def __init__(self, loan: Loan, widening: Widening, device: torch.device) -> None:
        super().__init__()
        self._loan, self._widening, self._device, self.itemsize = loan, widening, device, 8

    def __torch_dispatch__(
        self, func: OpOverload, types: object, args: tuple = (), kwargs: dict | None = None
    ) -> object:
        kwargs = kwargs or {}
        if (operator := describe(func)) is None:  # such as torch.cond, whose branches run unwatched
            return self._noted(in_true_float32(self._device, func, args, kwargs))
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
        result = in_true_float32(self._device, func, args, kwargs)
        if "dtype" in operator.arguments and not targets and getattr(result, "dtype", None) in self._widening:
            result = func(*args, **{**kwargs, "dtype": self._widening[result.dtype]})
        self._loan.after(operator, result)
        return self._noted(result)

    def _noted(self, result: object) -> object:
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
def undone(callee: Callee) -> Iterator[None]:
    """Undo afterwards whatever the code inside does to the model's modules and tensors."""
    with borrowed(callee) as loan, _Watch(loan, {}, callee.device):
        yield


def _native(image: np.ndarray) -> np.ndarray:
    """A copy that PyTorch can take, and that the module may write to."""
    return np.array(image, float if image.dtype == object else image.dtype.newbyteorder("="), order="C")


def _dtype_of(image: np.ndarray) -> torch.dtype:
    return torch.from_numpy(_native(image[(slice(0),) * image.ndim])).dtype


class Runner:
    """The module as a function of arrays. Each call finds the module as the user left it."""

    def __init__(self, callee: Callee, *, precise: bool) -> None:
        if callee.device.type == "meta":
            raise CannotRun(f"{callee.name} is on the meta device, so it cannot run; load its weights first.")
        self._callee, self._precise = callee, precise
        # Random numbers go on from call to call, or a random model would pass for a deterministic one.
        self._stream: RandomState | None = None

    def __call__(self, image: np.ndarray) -> dict[str, np.ndarray]:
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
        cause = errors.get(self._callee.dtype) or errors[attempts[0][0]]
        raise self._callee.rejection(image.shape, cause) from cause

    def _attempts(self, image: np.ndarray) -> list[tuple[torch.dtype, Widening]]:
        """The ways to run the module, best first. One with no weights takes the image's own dtype."""
        own = _dtype_of(image)
        usual, precise = [(self._callee.dtype, _USUAL)], [(torch.float64, _PRECISE)]
        if own.is_complex:
            return [(own, _PRECISE if self._precise else _USUAL)]
        is_traced = own is self._callee.input_dtypes[0]
        if is_traced and not own.is_floating_point:  # whole numbers wrap around and truncate, so floats are not finer
            precise.insert(0, (own, _PRECISE))
        if own is not self._callee.dtype:
            is_first = is_traced or (own.is_floating_point and not self._callee.has_weights)
            usual.insert(0 if is_first else 1, (own, _USUAL))
        return precise + usual if self._precise else usual + precise

    def _run(self, image: np.ndarray, dtype: torch.dtype, widening: Widening) -> dict[str, np.ndarray]:
        callee = self._callee
        arrays = {"": image} if callee.usage.packing is None else callee.usage.packing.unpack(image)
        with borrowed(callee) as loan:
            moving = {name: self._tensor(array, dtype) for name, array in arrays.items()}
            if self._stream is not None:
                self._stream.restore()
            # Weights must be widened before an operator compares their dtype with its input's.
            with (
                whole_operators() if callee.dtype in widening else nullcontext(),
                _Watch(loan, widening, callee.device) as watch,
            ):
                set_eval(callee.module, loan)
                results = callee.outputs(callee(moving))
            if loan.has_drawn():
                self._stream = loan.random_state()
            outputs = {name: np.array(to_numpy(x) if isinstance(x, torch.Tensor) else x) for name, x in results.items()}
        itemsize = min(watch.itemsize, dtype.itemsize if dtype.is_floating_point else 8)
        return {name: self._rounded(output, itemsize) for name, output in outputs.items()}

    def _tensor(self, image: np.ndarray, dtype: torch.dtype) -> torch.Tensor:
        return torch.from_numpy(_native(image)).to(self._callee.device, dtype)

    def _rounded(self, output: np.ndarray, itemsize: int) -> np.ndarray:
        """``output`` in a dtype that tells the precision that it was computed in."""
        if output.dtype.kind == "f" and output.itemsize > itemsize:
            return output.astype(f"f{max(itemsize, 2)}")
        return output.astype(np.complex64) if output.dtype.kind == "c" and itemsize < 8 else output


class Inference(Runner):
    """Gives what a plain call of the module would, and converts only an image whose dtype the module rejects."""

    def __init__(self, callee: Callee) -> None:
        super().__init__(callee, precise=False)
        # PyTorch's CPU convolutions are fastest with the channels last in memory, but a view of such a map can fail.
        self._channels_last = (callee.device.type, callee.dtype) == ("cpu", torch.float32)

    def __call__(self, image: np.ndarray) -> dict[str, np.ndarray]:
        if self._channels_last:
            try:
                return super().__call__(image)
            except SymconvError:
                self._channels_last = False
        return super().__call__(image)

    def _attempts(self, image: np.ndarray) -> list[tuple[torch.dtype, Widening]]:
        own = _dtype_of(image)
        return [(dtype, _USUAL) for dtype in dict.fromkeys((own, own if own.is_complex else self._callee.dtype))]

    def _tensor(self, image: np.ndarray, dtype: torch.dtype) -> torch.Tensor:
        tensor = super()._tensor(image, dtype)
        if self._channels_last and image.ndim in (4, 5):
            return tensor.clone(memory_format=torch.channels_last if image.ndim == 4 else torch.channels_last_3d)
        return tensor

    def _rounded(self, output: np.ndarray, itemsize: int) -> np.ndarray:
        return output
