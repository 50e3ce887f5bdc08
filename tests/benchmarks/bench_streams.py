"""A step of a HiFi-GAN, beside the same model rewritten on cached-conv and beside recomputing its context."""

import math
from functools import partial

import torch
from torch import nn

import symconv as sc
from tests.benchmarks.timing import Row, best_time, best_times
from tests.streams.vocoder import Mean, Residual, hifi_gan

FRAMES, HOP = 192, 256


class Summed(nn.Module):
    def __init__(self, branches, scale):
        super().__init__()
        self.branches, self.scale = branches, scale

    def forward(self, x):
        first, *others = self.branches(x)
        return sum(others, first) * self.scale if self.scale != 1 else sum(others, first)


def on_cached_conv(layer, delay=0):
    """The layer with cached-conv's modules and the same weights, and the delay of its output."""
    from cached_conv import convs

    if isinstance(layer, Residual | Mean):
        own = [nn.Identity(), nn.Sequential(*layer)] if isinstance(layer, Residual) else layer
        branches, delays = zip(*map(on_cached_conv, own), strict=True)
        scale = 1 if isinstance(layer, Residual) else 1 / len(layer)
        return Summed(convs.AlignBranches(*branches, delays=delays), scale), delay + max(delays)
    if isinstance(layer, nn.Sequential):
        layers = []
        for part in layer:
            cached, delay = on_cached_conv(part, delay)
            layers.append(cached)
        return nn.Sequential(*layers), delay
    if not isinstance(layer, nn.Conv1d | nn.ConvTranspose1d):
        return layer, delay
    kind = convs.CachedConv1d if isinstance(layer, nn.Conv1d) else convs.CachedConvTranspose1d
    settings = {name: getattr(layer, name)[0] for name in ("kernel_size", "stride", "padding", "dilation")}
    cached = kind(layer.in_channels, layer.out_channels, **settings, cumulative_delay=delay)
    cached.load_state_dict(layer.state_dict())
    return cached, cached.cumulative_delay


def recomputing(model, context):
    """A step that runs the model on the new frames and on their context, as TorchStream does."""
    before, after = context
    past = torch.zeros(1, 80, before + after)

    def step(frames):
        nonlocal past
        x = torch.cat([past, frames], -1)
        past = x[..., frames.shape[-1] :]
        return model(x)[..., before * HOP : -after * HOP]

    return step, after * HOP


def errors(step, delay, x, count, whole, flush=list):
    """The worst among the outputs that were given: of all, and past the start. It leaves the step well under way."""
    y = torch.cat([*map(step, x.split(count, -1)), *flush()], -1)[..., delay:]
    gaps = (y - whole[..., : y.shape[-1]]).abs() / whole.abs().max()
    for frames in x.split(count, -1)[: math.ceil(32 / count)]:
        step(frames)
    return float(gaps.max()), float(gaps[..., 32 * HOP :].max())


@torch.no_grad()
def run():
    torch.set_num_threads(1)
    model, x = hifi_gan(), torch.randn(1, 80, FRAMES)
    whole, (context,) = model(x), sc.analyze(model, x.shape).context
    yield Row("Make a stream of a HiFi-GAN", best_time(lambda: sc.stream(model, (1, 80, 1)), 2))
    for count in (1, 2, 4, 8):
        stream = sc.stream(model, (1, 80, count))
        error, _ = errors(stream.push, 0, x, count, whole, lambda stream=stream: [stream.flush()])
        assert error < 1e-4
        work = f"Stream a HiFi-GAN, a step of {count} frame{'s' * (count > 1)}"
        peers = {"recomputing the context": (recomputing, context, 5), "cached-conv": (on_cached_conv, 0, 2)}
        for name, (make, setting, floor) in peers.items():
            step, delay = make(model, setting)
            first, later = errors(step, delay, x, count, whole)
            ours, theirs = best_times([partial(own, x[..., :count]) for own in (stream.push, step)], 10, 10)
            note = (
                f"worst sample off by {error:.0e} of the peak, theirs by {first:.0%} at the start and {later:.0e} later"
            )
            yield Row(work, ours, name, theirs, floor, note)
