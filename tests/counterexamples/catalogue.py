"""Ordinary filters that are symmetric up to rounding, and the same kinds with a planted fault.

``python -m tests.counterexamples.catalogue [SEED [WORD]]`` searches each (whose name holds the word) under the default
budget, and lists the false refutations and the misses.
"""

import sys
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageFilter, ImageOps
from scipy import fft, ndimage, signal
from skimage import exposure, filters, morphology, restoration, transform

import symconv as sc

D4, FLIP = sc.Equivariance(sc.D4), sc.Equivariance(sc.Flip())
ROLLED, STILL = sc.Equivariance(sc.Roll()), sc.Invariance(sc.Roll())
FLOATS, BYTES, ALL = ("float32", "float64"), ("uint8",), ("uint8", "uint16", "float32", "float64")
SOME = ("uint8", "float32")
SQUARE = np.ones((3, 3), np.uint8)


class Entry(NamedTuple):
    function: object
    claim: object
    dtype: str


def entries(table):
    return {
        f"{name}, {dtype}": Entry(f, claim, dtype) for name, (f, claim, dtypes) in table.items() for dtype in dtypes
    }


def pillow(operation):
    return lambda x: np.asarray(operation(Image.fromarray(x)))


def filtered(kind):
    return pillow(lambda image: image.filter(kind))


def resized(kind):
    return pillow(lambda image: image.resize((20, 20), kind))


def on_bytes(function, top):
    """A function of floats up to ``top``, which computes in bytes."""
    return lambda x: function(np.clip(x * (255 / top), 0, 255).astype(np.uint8))


def gaussian(x, sigma=1):
    return ndimage.gaussian_filter(x, sigma)


def blur(x):
    return cv2.GaussianBlur(x, (5, 5), 1.2)


soft = filtered(ImageFilter.GaussianBlur(1.5))

SYMMETRIC = entries({
    "SciPy gaussian": (gaussian, D4, (*ALL, "int16")),
    "SciPy gaussian twice": (lambda x: gaussian(gaussian(x), 2), D4, ("uint8", "int32", "float32")),
    "SciPy gaussian three times": (lambda x: gaussian(gaussian(gaussian(x))), D4, BYTES),
    "SciPy difference of gaussians": (lambda x: gaussian(x) - gaussian(x, 2), D4, ("int16", *FLOATS)),
    "SciPy uniform": (lambda x: ndimage.uniform_filter(x, 5), D4, ALL),
    "SciPy median": (lambda x: ndimage.median_filter(x, 3), D4, SOME),
    "SciPy laplace": (ndimage.laplace, D4, ("int16", "float32")),
    "SciPy gaussian laplace": (lambda x: ndimage.gaussian_laplace(x, 1.5), D4, ("int16", *FLOATS)),
    "SciPy gradient magnitude": (lambda x: ndimage.gaussian_gradient_magnitude(x, 1), D4, FLOATS),
    "SciPy closing": (lambda x: ndimage.grey_closing(x, 3), D4, BYTES),
    "SciPy zoom": (lambda x: ndimage.zoom(x, 2, order=1, mode="nearest"), D4, SOME),
    "SciPy spline": (lambda x: ndimage.spline_filter(x, mode="mirror"), D4, FLOATS),
    "SciPy correlate": (lambda x: ndimage.correlate(x, np.ones((3, 3)) / 9), D4, ("uint8", "int16")),
    "SciPy fftconvolve": (lambda x: signal.fftconvolve(x, np.ones((3, 3)) / 9, "same"), D4, SOME),
    "SciPy wiener": (signal.wiener, D4, ("float64",)),
    "SciPy periodic gaussian": (lambda x: ndimage.gaussian_filter(x, 1, mode="wrap"), ROLLED, SOME),
    "spectrum": (lambda x: np.abs(fft.fft2(x)), STILL, SOME),
    "spectrum in dB": (lambda x: 20 * np.log10(np.abs(np.fft.fft2(x)) + 1e-10), STILL, ALL),
    "log spectrum": (lambda x: np.log(np.abs(fft.fft2(x))), STILL, FLOATS),
    "root spectrum": (lambda x: np.sqrt(np.abs(fft.fft2(x))), STILL, FLOATS),
    "standardised": (lambda x: (x - x.mean()) / (x.std() + 1e-8), D4, SOME),
    "scikit-image gaussian": (filters.gaussian, D4, SOME),
    "scikit-image sobel": (filters.sobel, D4, SOME),
    "scikit-image scharr": (filters.scharr, D4, ("float64",)),
    "scikit-image unsharp": (filters.unsharp_mask, D4, SOME),
    "scikit-image butterworth": (filters.butterworth, FLIP, ("float64",)),
    "scikit-image sauvola": (lambda x: filters.threshold_sauvola(x, 5), D4, SOME),
    "scikit-image niblack": (lambda x: filters.threshold_niblack(x, 5), D4, ("float64",)),
    "scikit-image local threshold": (lambda x: x > filters.threshold_local(x, 5), D4, ("uint8", "float64")),
    "scikit-image otsu": (lambda x: x > filters.threshold_otsu(x), D4, BYTES),
    "scikit-image rank mean": (lambda x: filters.rank.mean(x, SQUARE), D4, BYTES),
    "scikit-image entropy": (lambda x: filters.rank.entropy(x, SQUARE), D4, BYTES),
    "scikit-image top hat": (morphology.white_tophat, D4, BYTES),
    "scikit-image equalize": (exposure.equalize_hist, D4, SOME),
    "scikit-image resize": (lambda x: transform.resize(x, (20, 20)), D4, SOME),
    "scikit-image pyramid": (transform.pyramid_expand, D4, ("float64",)),
    "scikit-image richardson-lucy": (lambda x: restoration.richardson_lucy(abs(x), SQUARE / 9, 3), D4, ("float64",)),
    "OpenCV gaussian": (blur, D4, ALL),
    "OpenCV box": (lambda x: cv2.blur(x, (3, 3)), D4, ALL),
    "OpenCV median": (lambda x: cv2.medianBlur(x, 3), D4, SOME),
    "OpenCV bilateral": (lambda x: cv2.bilateralFilter(x, 5, 40, 2), D4, SOME),
    "OpenCV laplacian": (lambda x: cv2.Laplacian(x, -1, ksize=3), D4, SOME),
    "OpenCV filter2D": (lambda x: cv2.filter2D(x, -1, np.ones((13, 13)) / 169), D4, SOME),
    "OpenCV sharpen": (lambda x: cv2.addWeighted(x, 1.5, blur(x), -0.5, 0), D4, SOME),
    "OpenCV gradient": (lambda x: cv2.morphologyEx(x, cv2.MORPH_GRADIENT, SQUARE), D4, BYTES),
    "OpenCV equalize": (cv2.equalizeHist, D4, BYTES),
    "OpenCV normalize": (lambda x: cv2.normalize(x, None, 0, 255, cv2.NORM_MINMAX), D4, SOME),
    "OpenCV harris": (lambda x: cv2.cornerHarris(x, 3, 3, 0.04), D4, SOME),
    "OpenCV linear resize": (lambda x: cv2.resize(x, (20, 20)), D4, ALL),
    "OpenCV resize to a power of two": (lambda x: cv2.resize(x, (16, 16)), FLIP, ("float64",)),
    "OpenCV resize by 3": (lambda x: cv2.resize(x, None, fx=3, fy=3), FLIP, ("uint8", "float64")),
    "OpenCV cubic resize": (partial(cv2.resize, dsize=(20, 20), interpolation=cv2.INTER_CUBIC), FLIP, ALL),
    "OpenCV lanczos resize": (partial(cv2.resize, dsize=(20, 20), interpolation=cv2.INTER_LANCZOS4), FLIP, ALL),
    "Pillow gaussian": (soft, D4, BYTES),
    "Pillow wide gaussian": (filtered(ImageFilter.GaussianBlur(5)), D4, BYTES),
    "Pillow box": (filtered(ImageFilter.BoxBlur(2)), D4, BYTES),
    "Pillow smooth": (filtered(ImageFilter.SMOOTH), D4, BYTES),
    "Pillow sharpen": (filtered(ImageFilter.SHARPEN), D4, BYTES),
    "Pillow median": (filtered(ImageFilter.MedianFilter(3)), D4, SOME),
    "Pillow autocontrast": (pillow(ImageOps.autocontrast), D4, BYTES),
    "Pillow bilinear resize": (resized(Image.BILINEAR), D4, SOME),
    "Pillow bicubic resize": (resized(Image.BICUBIC), FLIP, SOME),
    "Pillow lanczos resize": (resized(Image.LANCZOS), FLIP, SOME),
    "Pillow gaussian, as floats": (lambda x: soft(x) / 255, D4, BYTES),
    "Pillow gaussian of floats up to 1": (on_bytes(soft, 1), D4, ("float64",)),
    "SciPy gaussian of floats up to 255": (on_bytes(gaussian, 255), D4, FLOATS),
    "a stretched gaussian": (lambda x: exposure.rescale_intensity(gaussian(x)), D4, BYTES),
    "Pillow unsharp mask": (filtered(ImageFilter.UnsharpMask()), D4, BYTES),
    "a mean, truncated": (lambda x: ndimage.uniform_filter(x, 3).astype(int), D4, FLOATS),
    "a gaussian, rounded to bytes": (lambda x: np.rint(gaussian(x.astype(float))).astype(np.uint8), D4, BYTES),
})  # fmt: skip


def bumped(function, where, when=lambda x: True):
    """``function``, but one level darker at the index ``where``, for the pixels that meet ``when``."""

    def faulty(x):
        y = np.array(function(x))
        y[where] -= ((y > 0) & when(x))[where].astype(y.dtype)
        return y

    return faulty


LEFT = np.s_[:, 0]
FAULTY = entries({
    "a column off by one": (bumped(np.copy, LEFT), FLIP, ("uint8", "int16", "uint16")),
    "a column of a SciPy gaussian off by one": (bumped(gaussian, LEFT), FLIP, ("uint8", "uint16")),
    "a column of an OpenCV gaussian off by one": (bumped(blur, LEFT), D4, BYTES),
    "a column of a Pillow gaussian off by one": (bumped(soft, LEFT), FLIP, BYTES),
    "a row of a Pillow gaussian off by one": (bumped(soft, np.s_[0]), sc.Equivariance(sc.Transpose()), BYTES),
    "a corner of a Pillow gaussian off by one": (bumped(soft, np.s_[:1, :1]), D4, BYTES),
    "a column of a resize off by one": (bumped(lambda x: cv2.resize(x, (20, 20)), LEFT), FLIP, BYTES),
    "a column off by one where it is bright": (bumped(soft, LEFT, lambda x: x > 200), FLIP, BYTES),
    "a column off by one at one value": (bumped(np.copy, LEFT, lambda x: x == 128), FLIP, BYTES),
    "a column off by one at odd values": (bumped(np.copy, LEFT, lambda x: x % 2 == 1), FLIP, BYTES),
    "a column of bytes off by one behind floats": (on_bytes(bumped(soft, LEFT), 1), FLIP, ("float64",)),
    "a column off by one, as floats": (lambda x: bumped(soft, LEFT)(x) / 255, FLIP, BYTES),
    "a mask grown to one side": (lambda x: ndimage.binary_dilation(x > 0, np.ones((2, 2))).astype("u1"), FLIP, SOME),
    "a mask that breaks ties": (lambda x: np.uint8(np.arange(x.size).reshape(x.shape) == x.argmax()), FLIP, SOME),
    "ranks that break ties": (lambda x: x.ravel().argsort(kind="stable").argsort().reshape(x.shape), FLIP, SOME),
    "a count of one side's neighbours": (lambda x: ndimage.correlate(np.uint8(x > 0), np.ones((2, 2))), FLIP, SOME),
    "an even box": (lambda x: cv2.blur(x, (4, 4)), FLIP, ALL),
    "a wide even box": (lambda x: ndimage.uniform_filter(x, 40), FLIP, BYTES),
    "a kernel that leans by 1%": (lambda x: cv2.filter2D(x, -1, np.array([[0.255, 0.5, 0.245]])), FLIP, ALL),
    "a kernel that leans by 1e-6": (lambda x: ndimage.correlate1d(x, [0.3 + 1e-6, 0.4, 0.3]), FLIP, ("float64",)),
    "a faint echo": (lambda x: gaussian(x) + 1e-7 * np.roll(x, 1, -1), FLIP, ("float64",)),
    "OpenCV nearest resize": (partial(cv2.resize, dsize=(20, 20), interpolation=cv2.INTER_NEAREST), FLIP, ALL),
    "OpenCV pyrDown": (cv2.pyrDown, FLIP, SOME),
    "OpenCV Canny": (lambda x: cv2.Canny(x, 50, 100), FLIP, BYTES),
    "Pillow emboss": (filtered(ImageFilter.EMBOSS), FLIP, BYTES),
    "a windowed spectrum in dB": (lambda x: np.log10(abs(fft.fft2(x * np.hanning(x.shape[1]))) + 1e-10), STILL, FLOATS),
})  # fmt: skip


def search(entry, **options):
    return sc.search(entry.function, entry.claim, dtype=entry.dtype, **options)


def main(seed=0, word=""):
    for table, expected, label in (SYMMETRIC, "unknown", "falsely refuted"), (FAULTY, "refuted", "missed"):
        results = {name: search(entry, seed=int(seed)) for name, entry in table.items() if word in name}
        wrong = {name: result for name, result in results.items() if result.verdict != expected or result.empty}
        print(f"{len(wrong)} of {len(results)} {label}")
        for name, result in wrong.items():
            print(f"  {name}: {result.counterexample or result.reason}")


if __name__ == "__main__":
    main(*sys.argv[1:])
