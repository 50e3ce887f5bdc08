"""Causality and agreement, beside a perturbation trial, TorchStream's solver and hand-written Hypothesis."""

import logging
import tempfile
import time
from random import Random
from statistics import median

import numpy as np
import torch
from hypothesis import configuration, find, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage, signal
from torch import nn

import symconv as sc
from tests.benchmarks.timing import Row, best_time
from tests.streams.vocoder import hifi_gan

SEEDS = range(5)
VALUES = st.floats(-10, 10, width=32)


def encodec():
    from transformers import EncodecConfig, EncodecModel

    encoder, shape = EncodecModel(EncodecConfig(pad_mode="constant")).encoder.eval(), (1, 1, 240_000)

    def perturbed():
        x = torch.randn(shape)
        with torch.inference_mode():
            before = encoder(x)
            x[..., 120_000:] += 1
            assert torch.allclose(encoder(x)[..., :375], before[..., :375])

    def proved():
        assert sc.prove(encoder, sc.Causal(), shape).proof.all_weights

    yield Row("EnCodec's encoder is causal on 10 s", best_time(proved), "one perturbation", best_time(perturbed, 2), 10)


def vocoder():
    import torchstream

    logging.getLogger("torchstream").setLevel(logging.ERROR)
    model = hifi_gan()

    def solved():
        with torch.inference_mode():
            specs = torchstream.SeqSpec(1, 80, -1), torchstream.SeqSpec(1, 1, -1)
            return torchstream.find_sliding_window_params(model, *specs, max_in_out_seq_size=10**6)

    def analysed():
        geometry = sc.analyze(model, (1, 80, 64))
        return geometry.latency, geometry.context

    yield Row(
        "latency and context of a HiFi-GAN", best_time(analysed), "TorchStream's solver", best_time(solved, 2), 10
    )


def found(strategy, fails, seed):
    return find(
        strategy, fails, settings=settings(max_examples=2000, database=None, deadline=None), random=Random(seed)
    )


def leak_by_hand(function, shape, seed):
    def fails(drawn):
        x, later, cut = drawn
        changed = np.concatenate([x[..., :cut], later[..., cut:]], -1)
        return not np.allclose(function(x)[..., :cut], function(changed)[..., :cut], atol=1e-6)

    signals = arrays(np.float32, shape, elements=VALUES)
    return found(st.tuples(signals, signals, st.integers(1, shape[-1] - 1)), fails, seed)


def gap_by_hand(function, other, shape, seed):
    images = arrays(np.float32, shape, elements=VALUES)
    return found(images, lambda x: not np.allclose(function(x), other(x), atol=1e-6), seed)


def on_arrays(model):
    return torch.inference_mode()(lambda x: model(torch.tensor(x)).numpy())


def over_seeds(search):
    search(len(SEEDS))  # imports and caches
    times = []
    for seed in SEEDS:
        start = time.perf_counter()
        assert search(seed) is not None
        times.append(time.perf_counter() - start)
    return median(times)


def witnesses():
    torch.manual_seed(0)
    layers = nn.ZeroPad1d((2, 0)), nn.Conv1d(2, 4, 3), nn.Tanh(), nn.ReflectionPad1d((4, 0)), nn.Conv1d(4, 4, 5)
    reflecting, net = nn.Sequential(*layers), nn.Sequential(nn.Conv2d(1, 4, 3, padding=1, bias=False), nn.Tanh())

    def both_ways(x):
        return signal.filtfilt([0.1], [1, -0.9], x)

    def halves(x: torch.Tensor):
        return torch.cat([net(half) for half in x.chunk(2, -1)], -1)

    mirror, reflect = (lambda x, mode=mode: ndimage.uniform_filter(x, 3, mode=mode) for mode in ("mirror", "reflect"))
    cases = {
        "a leak of filtfilt": (both_ways, sc.Causal(), (60,), leak_by_hand, [both_ways]),
        "a leak of a module": (reflecting, sc.Causal(), (1, 2, 48), leak_by_hand, [on_arrays(reflecting)]),
        "two boundary rules": (mirror, sc.Agrees(reflect), (16, 16), gap_by_hand, [mirror, reflect]),
        "a tiler's seam": (halves, sc.Agrees(net), (1, 1, 16, 32), gap_by_hand, [on_arrays(halves), on_arrays(net)]),
    }
    for name, (model, claim, shape, by_hand, functions) in cases.items():
        ours = over_seeds(lambda seed: sc.search(model, claim, shape, seed=seed).counterexample)  # noqa: B023
        theirs = over_seeds(lambda seed: by_hand(*functions, shape, seed))  # noqa: B023
        yield Row(f"a shrunk witness for {name}", ours, "hypothesis.find", theirs, 2)


def run():
    with tempfile.TemporaryDirectory() as home:
        configuration.set_hypothesis_home_dir(home)
        yield from witnesses()
        configuration.set_hypothesis_home_dir(None)
    yield from encodec()
    yield from vocoder()
