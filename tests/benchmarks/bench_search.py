"""The search beside `hypothesis.find` over `hypothesis.extra.numpy.arrays`, on real filters."""

import tempfile
import time
from contextlib import suppress
from functools import partial
from random import Random
from statistics import median

import cv2
import numpy as np
import sympy as sp
from hypothesis import configuration, errors, find, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage
from skimage import measure, morphology

import symconv as sc
from tests.benchmarks.timing import Row, best_time

FLIP = sc.Equivariance(sc.Flip())
SEEDS = range(7)
CANDIDATES = 1000
FILTERS = {
    "uniform_filter(2)": (lambda x: ndimage.uniform_filter(x, 2), np.float64),
    "median_filter(4)": (lambda x: ndimage.median_filter(x, 4), np.float64),
    "block_reduce(2)": (lambda x: measure.block_reduce(x, 2, np.max), np.float64),
    "skeletonize": (morphology.skeletonize, np.bool_),
    "opening by 2x2": (lambda x: cv2.morphologyEx(x, cv2.MORPH_OPEN, np.ones((2, 2), np.uint8)), np.uint8),
    "Canny": (lambda x: cv2.Canny(x, 50, 100), np.uint8),
}


def by_hand(function, dtype, seed, examples=2000):
    """The witness that a hand-written test shrinks to, or None."""

    def fails(x):
        return not np.allclose(function(np.fliplr(x).copy()), np.fliplr(function(x)))

    elements = st.floats(-1000, 1000) if dtype is np.float64 else None
    images = arrays(dtype, array_shapes(min_dims=2, max_dims=2, max_side=64), elements=elements)
    options = settings(max_examples=examples, database=None, deadline=None)
    with suppress(errors.NoSuchExample):
        return find(images, fails, settings=options, random=Random(seed))
    return None


def by_symconv(function, dtype, seed):
    return sc.search(function, FLIP, dtype=dtype, seed=seed).counterexample.image


def over_seeds(search, function, dtype):
    """The median time, and the median number of non-zero pixels in the witnesses."""
    search(function, dtype, len(SEEDS))  # imports and caches
    times, pixels = [], []
    for seed in SEEDS:
        start = time.perf_counter()
        image = search(function, dtype, seed)
        times.append(time.perf_counter() - start)
        pixels += [] if image is None else [np.count_nonzero(image)]
    return median(times), median(pixels)


def waits():
    """Calls that once took minutes or gigabytes. Each gives its answer or its refusal."""
    k = sp.Symbol("k", integer=True, positive=True)
    calls = {
        "the U-Net's shrunk witness at 572x572": (sc.zoo.unet(), sc.Equivariance(sc.Shift(0, 1)), (572, 572)),
        "a witness for a kernel of 100k x 100k": (sc.Conv((100 * k, 100 * k)), FLIP),
        "refusing a kernel of 1000k x 1000k": (sc.Conv((1000 * k, 1000 * k)), FLIP),
        "a function under Shift(2**k, k**k)": (np.abs, sc.Equivariance(sc.Shift(2**k, k**k))),
    }

    def answer(arguments):
        with suppress(sc.SymconvError):
            str(sc.check(*arguments))

    for (name, arguments), most in zip(calls.items(), (5, 2, 2, 2), strict=True):
        yield Row(name, best_time(partial(answer, arguments), repeats=2), most=most)


def run():
    yield from waits()
    with tempfile.TemporaryDirectory() as home:
        configuration.set_hypothesis_home_dir(home)
        for name, (function, dtype) in FILTERS.items():
            (ours, our_pixels), (theirs, their_pixels) = (over_seeds(s, function, dtype) for s in (by_symconv, by_hand))
            note = f"non-zero pixels: {our_pixels:g} beside {their_pixels:g}"
            yield Row(f"a shrunk witness for {name}", ours, "hypothesis.find", theirs, 2, note)
        ours = best_time(lambda: sc.search(np.abs, FLIP, max_examples=CANDIDATES), repeats=3)
        theirs = best_time(lambda: by_hand(np.abs, np.float64, 0, CANDIDATES), repeats=3)
        yield Row(f"{CANDIDATES:,} candidates for np.abs", ours, "hypothesis.find", theirs, 5)
        configuration.set_hypothesis_home_dir(None)
