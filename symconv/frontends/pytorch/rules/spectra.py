"""Fourier transforms, and the operators that make complex numbers of real ones."""

from collections.abc import Sequence

import torch

from symconv.frontends import tensors as T
from symconv.frontends.pytorch.operators import Invocation, WouldRaise
from symconv.frontends.pytorch.rules import dtypes
from symconv.frontends.pytorch.rules.arranging import padded
from symconv.frontends.pytorch.rules.registry import fixed, rule

Signal = T.Traced | T.Complex


def _real_dtype(call: Invocation) -> torch.dtype:
    """The dtype of the parts of the first operand."""
    if (dtype := call.tensors[0].dtype.to_real()) not in (torch.float32, torch.float64):
        raise T.Unsupported(f"computes in {str(call.tensors[0].dtype).removeprefix('torch.')}")
    return dtype


def _complex_dtype(call: Invocation) -> torch.dtype:
    return _real_dtype(call).to_complex()


def _of_complex(call: Invocation) -> torch.dtype:
    if not call.tensors[0].is_complex():
        raise WouldRaise("it needs a complex input")
    return _real_dtype(call)


def _of_parts(call: Invocation) -> torch.dtype:
    dtypes.floating(call)
    return _complex_dtype(call)


rule("complex", _of_parts)(T.Complex.of)
rule("polar", _of_parts)(T.polar)
rule("view_as_complex", _of_parts, lambda parent, value: value.pairs())(T.Complex.from_pairs)
rule("view_as_real", _of_complex, lambda parent, value: T.Complex.from_pairs(value))(
    lambda z: T.Complex.pairs(z if isinstance(z, T.Complex) else T.Complex.parted(z))
)


def _waves(size: int, bins: int, normalization: int, *, inverse: bool = False) -> T.Waves:
    return T.Waves(size, bins, size ** (-normalization / 2), inverse)


@rule("_fft_c2c", _complex_dtype)
def _transform(x: Signal, dims: Sequence[int], normalization: int, forward: bool) -> Signal:
    for dim in dims:
        x = T.fourier(x, dim, _waves(x.shape[dim], x.shape[dim], normalization, inverse=not forward))
    return x


@rule("_fft_r2c", _complex_dtype)
def _transform_real(x: T.Traced, dims: Sequence[int], normalization: int, onesided: bool) -> Signal:
    size = x.shape[dims[-1]]
    z = T.fourier(x, dims[-1], _waves(size, size // 2 + 1 if onesided else size, normalization))
    return _transform(z, dims[:-1], normalization, True)


@rule("_fft_c2r", _real_dtype)
def _transform_to_real(z: T.Complex, dims: Sequence[int], normalization: int, size: int) -> T.Traced:
    spectrum = _transform(z, dims[:-1], normalization, False)
    assert isinstance(spectrum, T.Complex)
    return T.fourier_to_real(spectrum, dims[-1], _waves(size, size // 2 + 1, normalization, inverse=True))


def _frames(size: int, hop: int | None, length: int | None, window: T.Array | T.Complex | None) -> T.Frames:
    """PyTorch lays the window in the middle of a frame."""
    if isinstance(window, T.Complex):
        raise T.Unsupported("has a complex window")
    hop, length = size // 4 if hop is None else hop, size if length is None else length
    values = T.Constant.of(1.0).expand((length,)) if window is None else fixed(window, "window")
    if values.shape != (length,) or not 0 < length <= size or hop < 1:
        raise T.Misfit(f"a window of shape {values.shape} and a hop of {hop} do not fit frames of {size} samples")
    return T.Frames(hop, values, (size - length) // 2)


def _setting(call: Invocation, name: str) -> object:
    return dict(zip(call.operator.arguments, call.args, strict=False)).get(name, call.kwargs.get(name))


def _beside_window(call: Invocation) -> torch.dtype:
    return torch.promote_types(_real_dtype(call), call.tensors[-1].dtype.to_real())


def _spectra(call: Invocation) -> torch.dtype:
    wanted = _setting(call, "return_complex")
    if wanted is None and not any(tensor.is_complex() for tensor in call.tensors):
        raise WouldRaise("it needs return_complex for a real input")
    return _beside_window(call) if wanted is False else _beside_window(call).to_complex()


@rule("stft.center", _spectra)
def _stft(
    x: Signal,
    size: int,
    hop: int | None = None,
    length: int | None = None,
    window: T.Array | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Signal:
    frames, is_complex = _frames(size, hop, length, window), isinstance(x, T.Complex)
    if len(x.shape) not in (1, 2) or (onesided and is_complex) or (center and align_to_window is not None):
        raise T.Misfit(f"it cannot transform a tensor of shape {x.shape} with these settings")
    if align_to_window and (size - len(frames.taps)) % 2:
        raise T.Unsupported("aligns frames to a window that does not lie in their middle")
    amount = size // 2 if center else frames.start if align_to_window else 0

    def extended(part: T.Array) -> T.Traced:
        assert isinstance(part, T.Traced)
        return T.squeeze(padded(T.unsqueeze(part, -2), [amount] * 2, pad_mode), [-2]) if amount else part

    bins = size if onesided is False or is_complex else size // 2 + 1
    z = T.stft(x.each(extended) if isinstance(x, T.Complex) else extended(x), frames, _waves(size, bins, normalized))
    return z.pairs() if return_complex is False else z


@rule("stft", _spectra)
def _stft_unpadded(
    x: Signal,
    size: int,
    hop: int | None = None,
    length: int | None = None,
    window: T.Array | None = None,
    *others: bool,
) -> Signal:
    return _stft(x, size, hop, length, window, False, "constant", *others)


def _signal(call: Invocation) -> torch.dtype:
    _of_complex(call)
    return _beside_window(call).to_complex() if _setting(call, "return_complex") else _beside_window(call)


@rule("istft", _signal)
def _istft(
    z: T.Complex,
    size: int,
    hop: int | None = None,
    window_length: int | None = None,
    window: T.Array | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> T.Complex | T.Operand:
    frames, half = _frames(size, hop, window_length, window), size // 2 + 1
    onesided = z.shape[-2:-1] != (size,) if onesided is None else onesided
    fits = len(z.shape) in (2, 3) and z.shape[-2] == (half if onesided else size) and frames.hop <= len(frames.taps)
    if not fits or (onesided and return_complex):
        raise T.Misfit(f"a tensor of shape {z.shape} holds no spectra of {size} samples with these settings")
    start = size // 2 if center else 0
    stop = (z.shape[-1] - 1) * frames.hop + size - start if length is None else start + length
    waves = _waves(size, size if return_complex else half, 2 - normalized, inverse=True)
    return T.istft(z, frames, waves, start, stop, is_real=not return_complex)


rule("_conj conj_physical _conj_physical", dtypes.first)(lambda x: x)
