"""Functions whose geometry is known from their definition. ``python -m tests.probing.filters`` measures them all."""

import time
from fractions import Fraction
from typing import NamedTuple

import cv2
import numpy as np
from scipy import fft, ndimage, signal
from skimage import exposure, filters, measure, morphology, restoration, transform

import symconv as sc


class Known(NamedTuple):
    """A function, the input to measure it on, and the figures to expect."""

    function: object
    figures: dict
    shape: tuple = (32, 32)
    dtype: str | None = None

    def errors(self, found):
        actual = {name: getattr(found, name) for name in self.figures}
        return {name: value for name, value in actual.items() if value != self.figures[name]}


def field(*sides, **others):
    return {"receptive_field": sides, **others}


def in_place(x):
    x[1:] += x[:-1].copy()
    return x


def blockwise_dct(x):
    return fft.dctn(x.reshape(-1, 8, x.shape[1] // 8, 8), axes=(1, 3)).reshape(x.shape)


def only_at_32(x):
    assert x.shape == (32, 32)
    return signal.convolve2d(x, KERNEL, "valid")


KERNEL, BOX = np.random.default_rng(0).random((3, 5)) + 0.1, np.ones((5, 5))
HALF, ENDLESS, LINE = Fraction(1, 2), field(None, None), (200,)
CAUSAL_ENDLESS = field(None, context=((None, 0),), latency=(0,), period=(1,))

LINEAR = {
    "identity": Known(lambda x: x, field(1, 1, period=(1, 1), latency=(0, 0), offset=(0, 0))),
    "gaussian": Known(lambda x: ndimage.gaussian_filter(x, (1, 2)), field(9, 17)),
    "gaussian, far tails": Known(lambda x: ndimage.gaussian_filter(x, 1, truncate=12), field(25), LINE),
    "gaussian, uint8": Known(lambda x: cv2.GaussianBlur(x, (7, 5), 2), field(5, 7, period=(1, 1)), dtype="uint8"),
    "even box": Known(lambda x: ndimage.uniform_filter(x, 4), field(4, 4, offset=(-HALF, -HALF), lookahead=(1, 1))),
    "box, float32": Known(lambda x: ndimage.uniform_filter(x, 5), field(5), LINE, "float32"),
    "box, float16": Known(lambda x: x[:-2] + x[1:-1] + x[2:], field(3, offset=(1,)), LINE, "float16"),
    "box, wider than the image": Known(lambda x: ndimage.uniform_filter(x, (41, 3)), field(41, 3, period=(1, 1))),
    "box, tiny image": Known(lambda x: ndimage.uniform_filter(x, 3), field(3, 3, period=(1, 1)), (4, 4)),
    "box, wrapping": Known(lambda x: ndimage.uniform_filter(x, 3, mode="wrap"), field(3, 3, latency=(31, 31))),
    "sobel": Known(lambda x: ndimage.sobel(x, 0), field(3, 3)),
    "valid": Known(lambda x: signal.convolve2d(x, KERNEL, "valid"), field(3, 5, stride=(1, 1), offset=(1, 2))),
    "valid, one size": Known(only_at_32, field(3, 5, stride=(1, 1))),
    "roll": Known(lambda x: np.roll(x, 2, 1), field(1, 1, offset=(0, -2), latency=(0, 30))),
    "causal": Known(lambda x: signal.lfilter(np.ones(30), 1, x), field(30, latency=(0,), context=((29, 0),)), LINE),
    "causal, reflected": Known(
        lambda x: np.convolve(np.pad(x, (6, 0), "reflect"), np.ones(7), "valid"), field(7, latency=(6,)), LINE
    ),
    "savgol": Known(lambda x: signal.savgol_filter(x, 9, 2), field(9, latency=(8,)), LINE),
    "in place": Known(in_place, field(2, 1, latency=(0, 0))),
    "volume": Known(lambda x: ndimage.uniform_filter(x, (3, 1, 5)), field(3, 1, 5), (16, 16, 16)),
    "complex": Known(lambda x: filters.gabor(x, 0.4)[0] + 1j * x, field(11, 11)),
}
NONLINEAR = {
    "median": Known(lambda x: ndimage.median_filter(x, (3, 7)), field(3, 7, lookahead=(1, 3), period=(1, 1))),
    "median of a signal": Known(lambda x: signal.medfilt(x, 51), field(51), LINE),
    "median, uint8 alone": Known(lambda x: cv2.medianBlur(x, 7), field(7, 7)),
    "median, colour": Known(lambda x: cv2.medianBlur(x, 5), field(5, 5, axes=(0, 1)), (32, 32, 3)),
    "percentile": Known(lambda x: ndimage.percentile_filter(x, 10, 5), field(5, 5)),
    "dilation": Known(lambda x: ndimage.grey_dilation(x, (5, 9)), field(5, 9)),
    "opening": Known(lambda x: ndimage.grey_opening(x, (5, 7)), field(9, 13)),
    "closing of a signal": Known(lambda x: ndimage.grey_closing(x, 20), field(39), LINE),
    "closing, even": Known(
        lambda x: cv2.morphologyEx(x, cv2.MORPH_CLOSE, np.ones((4, 4))), field(7, 7, offset=(-1, -1)), dtype="uint8"
    ),
    "binary erosion": Known(lambda x: ndimage.binary_erosion(x, BOX), field(5, 5, period=(1, 1))),
    "binary opening": Known(lambda x: ndimage.binary_opening(x, morphology.disk(3)), field(13, 13), (48, 48), "bool"),
    "binary closing": Known(lambda x: ndimage.binary_closing(x > 0.5, BOX), field(9, 9)),
    "top hat": Known(lambda x: morphology.white_tophat(x, BOX), field(9, 9)),
    "bilateral": Known(lambda x: cv2.bilateralFilter(x, 7, 10, 3), field(7, 7), dtype="uint8"),
    "threshold": Known(lambda x: x > 128, field(1, 1, period=(1, 1))),
    "threshold of a blur": Known(lambda x: ndimage.gaussian_filter(x, 1.5) > 0.3, field(13, 13)),
    "local threshold": Known(lambda x: x > ndimage.uniform_filter(x, 7), field(7, 7)),
    "local threshold, uint8": Known(
        lambda x: x > ndimage.uniform_filter(x.astype(float), 5), field(5, 5), dtype="uint8"
    ),
    "adaptive threshold": Known(
        lambda x: cv2.adaptiveThreshold(x, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY, 9, 2), field(9, 9)
    ),
    "peaks": Known(lambda x: x == ndimage.maximum_filter(x, 5), field(5, 5)),
    "logarithm": Known(lambda x: np.log(ndimage.uniform_filter(x, 3)), field(3, 3)),
    "grey from colour": Known(lambda x: ndimage.sobel(x.mean(-1)), field(3, 3, axes=(0, 1)), (32, 32, 3)),
}
RESIZING = {
    "every other": Known(lambda x: x[::2, ::3], field(1, 1, stride=(2, 3), period=(2, 3))),
    "pool": Known(lambda x: measure.block_reduce(x, 4, np.max), field(4, 4, stride=(4, 4), latency=(0, 0))),
    "pyramid": Known(cv2.pyrDown, field(5, 5, stride=(2, 2), mirror_offset=(HALF, HALF))),
    "repeat": Known(lambda x: x.repeat(3, 0), field(1, 1, stride=(Fraction(1, 3), 1), period=(1, 1))),
    "bilinear": Known(lambda x: cv2.resize(x, None, fx=2, fy=2), field(2, 2, stride=(HALF, HALF), offset=(0, 0))),
    "bicubic": Known(
        lambda x: cv2.resize(x, None, fx=1.5, fy=1.5, interpolation=cv2.INTER_CUBIC), field(4, 4, period=(2, 2))
    ),
    "to a fixed size": Known(
        lambda x: cv2.resize(x, (8, 16), interpolation=cv2.INTER_AREA), field(2, 4, stride=(2, 4))
    ),
    "corners aligned": Known(lambda x: ndimage.zoom(x, 2, order=1), field(2, 2, period=(None, None))),
    "down and up": Known(lambda x: cv2.pyrUp(cv2.pyrDown(x)), field(9, 9, stride=(1, 1), period=(2, 2))),
    "blocks": Known(blockwise_dct, field(8, 8, period=(8, 8), latency=(7, 7))),
    "polyphase": Known(
        lambda x: signal.upfirdn(np.ones(7), x, 2, 3), field(4, stride=(Fraction(3, 2),), period=(3,)), LINE
    ),
    "frames": Known(
        lambda x: np.abs(fft.rfft(np.lib.stride_tricks.sliding_window_view(x, 400)[::160])),
        field(400, stride=(160,)),
        (16000,),
    ),
    "stft": Known(lambda x: np.abs(signal.stft(x, nperseg=64)[2]), field(63, stride=(32,), period=(32,)), (2000,)),
    "turned": Known(lambda x: transform.rotate(x, 30, order=1), field(2, 2, period=(None, None))),
    "flipped": Known(lambda x: x[:, ::-1], field(1, 1, period=(1, None), latency=(0, 31))),
    "one pixel": Known(lambda x: x[3, 3], field(1, 1, stride=(None, None))),
}
UNBOUNDED = {
    "running sum": Known(np.cumsum, CAUSAL_ENDLESS, LINE),
    "recursive": Known(lambda x: signal.lfilter([1], [1, -0.9], x), CAUSAL_ENDLESS, LINE),
    "recursive, underflowing": Known(lambda x: signal.lfilter([1], [1, -0.2], x), CAUSAL_ENDLESS, (4000,)),
    "recursive, on a pedestal": Known(lambda x: signal.lfilter([1], [1, -0.5], x) + 1, CAUSAL_ENDLESS, LINE),
    "both ways": Known(
        lambda x: signal.sosfiltfilt(signal.butter(2, 0.3, output="sos"), x), field(None, latency=(None,)), LINE
    ),
    "splines": Known(lambda x: ndimage.shift(x, 0.5), ENDLESS),
    "less the mean": Known(lambda x: x - x.mean(), field(None, None, period=(1, 1))),
    "over the peak": Known(lambda x: x / x.max(), ENDLESS),
    "along rows": Known(lambda x: np.sort(x, 1), field(1, None)),
    "otsu": Known(lambda x: x > filters.threshold_otsu(x), ENDLESS),
    "equalised": Known(cv2.equalizeHist, ENDLESS),
    "rescaled": Known(exposure.rescale_intensity, ENDLESS),
    "distance": Known(ndimage.distance_transform_edt, ENDLESS),
    "filled holes": Known(ndimage.binary_fill_holes, ENDLESS),
    "spectrum": Known(np.fft.fft2, ENDLESS),
    "mean": Known(np.mean, field(None, None, stride=(None, None))),
    "wiener": Known(lambda x: restoration.wiener(x, BOX / 25, 0.1, clip=False), ENDLESS),
}
THROUGH_AN_FFT = {
    "fft": Known(lambda x: signal.fftconvolve(x, KERNEL, "same"), field(3, 5, period=(1, 1), latency=(1, 2))),
    "fft of a signal": Known(lambda x: signal.fftconvolve(x, np.ones(9))[: len(x)], field(9, latency=(0,)), LINE),
    "fft, float32": Known(lambda x: signal.fftconvolve(x, KERNEL.astype("f"), "same"), field(3, 5), dtype="float32"),
    "fft, float32 kernel": Known(
        lambda x: signal.fftconvolve(x, KERNEL.astype("f"), "same"), field(3, 5, latency=(1, 2))
    ),
    "fft, float32 inside": Known(
        lambda x: signal.oaconvolve(x.astype("f"), np.ones(9, "f"), "same").astype(float), field(9), LINE
    ),
    "fft, truncated": Known(
        lambda x: signal.fftconvolve(x, BOX / 25, "same").astype("uint8"), field(5, 5), dtype="uint8"
    ),
    "fft, thresholded": Known(lambda x: signal.fftconvolve(x > 0.5, BOX, "same") >= 13, field(5, 5)),
    "fft, in decibels": Known(lambda x: np.log10(np.abs(signal.fftconvolve(x, BOX, "same")) + 1e-30), field(5, 5)),
    "opencv's fft": Known(lambda x: cv2.filter2D(x, -1, np.ones((13, 13)) / 169), field(13, 13), (64, 64), "float32"),
}
FILTERS = LINEAR | NONLINEAR | RESIZING | UNBOUNDED | THROUGH_AN_FFT

if __name__ == "__main__":
    for name, known in FILTERS.items():
        start = time.process_time()
        found = sc.analyze(known.function, known.shape, dtype=known.dtype)
        print(f"{name:28}{found.runs:6} runs {time.process_time() - start:5.2f} s", known.errors(found) or "")
