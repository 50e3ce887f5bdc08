"""Sweeps beside MONAI's sliding windows and beside exact tiles: time, the worst pixel, and peak memory."""

import math
import multiprocessing
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from monai.inferers import sliding_window_inference

import symconv as sc
from symconv.arguments import shape_text
from tests.benchmarks import large_models as models
from tests.benchmarks.timing import Row, best_time, best_times

MEMORY = "500MB"


def image(shape):
    """Noise on a slope, so that no window has the statistics of the whole."""
    return torch.rand(shape, generator=torch.Generator().manual_seed(0)) * torch.linspace(0.2, 1, shape[-1])


def error_of(output, whole):
    """The worst pixel's, over the peak."""
    return float((output - whole).abs().max() / whole.abs().max())


def sweep(model, x, memory=MEMORY):
    """With the planning."""
    return sc.plan_tiles(model, x.shape, memory=memory).run(x)


def swept(model, x, whole, repeats=1, memory=MEMORY):
    """Seconds, and the error."""
    outputs = []
    seconds = best_time(lambda: outputs.append(sweep(model, x, memory)), repeats)
    error = error_of(outputs[0], whole)
    assert error < 1e-4
    return seconds, error


def beside_monai(name, model, shape, windows, rounds):
    x = image(shape)
    whole = model(x)
    _, error = swept(model, x, whole)
    peers = [partial(sliding_window_inference, x, side, 1, model) for side in windows]
    ours, *others = best_times([partial(sweep, model, x), *peers], rounds, 2)
    for side, peer, theirs in zip(windows, peers, others, strict=True):
        note = f"worst pixel off by {error:.0e} of the peak, MONAI's by {error_of(peer(), whole):.0%}"
        yield Row(f"Sweep {name}, {shape_text(shape[2:])}", ours, f"MONAI, windows of {side}", theirs, 2, note)


def beside_tiles(name, model, shape, tile):
    """All tiles would take minutes, so the first one is timed and stands for the pixels that they read."""
    x = image(shape)
    ours, error = swept(model, x, model(x))
    reads = [x[read] for read, _, _ in sc.plan_tiles(model, shape, tile=tile)]
    first = reads[0].contiguous(memory_format=torch.channels_last)
    theirs = best_time(lambda: model(first), 1) * sum(map(torch.numel, reads)) / first.numel()
    note = f"worst pixel off by {error:.0e} of the peak; the tiles' time is scaled up from one of {len(reads)}"
    yield Row(f"Sweep {name}, {shape_text(shape[2:])}", ours, f"exact tiles of {tile}", theirs, 4, note)


def beside_one_call(name, model, shape, memory, repeats=1):
    x = image(shape)
    ours, error = swept(model, x, model(x), repeats, memory)
    note = f"worst pixel off by {error:.0e} of the peak"
    work = f"Plan and run {name}, {shape_text(shape[2:])}, within {memory}"
    yield Row(work, ours, "one whole call", best_time(lambda: model(x), repeats), note=note)


def from_disk_to_disk(side):
    """Seconds, and the MB that one run adds to the resident peak. The files are Zarr, as mapped pages would count."""
    import zarr

    model = models.monai_unet(2)
    small = image((1, 1, 256, 256))
    sc.plan_tiles(model, small.shape, memory="8MB").run(small)  # so that loading the libraries is not measured
    plan = sc.plan_tiles(model, (1, 1, side, side), memory="200MB")
    with tempfile.TemporaryDirectory() as folder:
        x, out = (
            zarr.create_array(Path(folder, name), shape=shape, chunks=(1, 1, 256, 256), dtype="f4")
            for name, shape in (("x", plan.shape), ("out", plan.output_shape))
        )
        for top in range(0, side, 256):
            x[..., top : top + 256, :] = np.random.default_rng(top).random((1, 1, 256, side), np.float32)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        seconds = best_time(lambda: plan.run(x, out=out), repeats=1)
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / 1e6


@torch.no_grad()
def run():
    # First and in fresh processes, because a process's peak never falls and its children inherit it.
    for side in (1536, 4864):
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            seconds, peak = pool.submit(from_disk_to_disk, side).result()
        work = f"Sweep MONAI's 2-D U-Net, {side}x{side} from disk to disk, within 200MB"
        yield Row(work, seconds, note=f"adds {peak:.0f} MB to the peak memory")

    yield from beside_monai("a U-Net with batch norm", models.batch_norm_unet(), (1, 1, 2048, 2048), [512], 2)
    yield from beside_monai("MONAI's 3-D U-Net", models.monai_unet(3), (1, 1, 240, 240, 240), [96, 128], 4)
    yield from beside_one_call("MONAI's 2-D U-Net", models.monai_unet(2), (1, 1, 128, 128), "1GB", 3)
    yield from beside_one_call("a U-Net with batch norm", models.batch_norm_unet(), (1, 1, 128, 128), "1GB", 3)

    model, huge = models.monai_unet(2), (1, 1, 100_000, 100_000)
    plan = sc.plan_tiles(model, huge)
    note = f"{plan.passes} passes, {math.ceil(plan.scratch / 1e9)} GB of scratch"
    yield Row("Plan a sweep of 100,000 x 100,000 pixels", best_time(lambda: sc.plan_tiles(model, huge), 3), note=note)

    yield from beside_tiles("ESRGAN at a quarter of its width", models.esrgan(16), (1, 3, 768, 768), 256)
    yield from beside_one_call("ESRGAN", models.esrgan(), (1, 3, 96, 96), "250MB")
    yield from beside_one_call("ESRGAN", models.esrgan(), (1, 3, 128, 128), "200MB")  # where one call does not fit
    yield from beside_tiles("a U-Net on ResNet-34", models.resnet34_unet(), (1, 3, 2048, 2048), 512)
    yield from beside_one_call("Stable Diffusion's decoder", models.vae_decoder(), (1, 4, 32, 32), "100MB")
