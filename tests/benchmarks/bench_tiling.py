"""Exact tiles beside MONAI's sliding windows: time, the worst pixel, and peak memory."""

import multiprocessing
import resource
import tempfile
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from monai.inferers import sliding_window_inference

import symconv as sc
from tests.benchmarks.timing import Row, best_time
from tests.tiling.modules import unet

SIDE, WINDOW, WIDTH = 2048, 512, 8


def seeded_unet(depth):
    """With weights scaled to keep the signal alive, so that the deep levels bear on the output as trained ones do."""
    torch.manual_seed(0)
    model = unet(depth, WIDTH)
    for weights in model.parameters():
        if weights.ndim > 1:
            torch.nn.init.kaiming_normal_(weights)
    return model


def plan_in_windows(model, side):
    """The plan whose tiles read WINDOW pixels a side, halo included."""
    shape = (1, 1, side, side)
    return sc.plan_tiles(model, shape, tile=WINDOW - 2 * sc.plan_tiles(model, shape).halo[0])


@torch.no_grad()
def beside_monai(depth, floors):
    model, x = seeded_unet(depth), torch.randn(1, 1, SIDE, SIDE)
    whole, plan = model(x), plan_in_windows(model, SIDE)
    assert plan.window == (WINDOW, WINDOW)

    def measured(function, repeats):
        outputs = []
        seconds = best_time(lambda: outputs.append(function()), repeats)
        return seconds, float((outputs[0] - whole).abs().max() / whole.abs().max())

    ours, error = measured(lambda: plan.run(x), 2)
    assert error < 1e-4
    for overlap, floor in floors.items():
        theirs, seams = measured(lambda o=overlap: sliding_window_inference(x, WINDOW, 1, model, overlap=o), 2)
        yield Row(
            f"Tile a U-Net of {depth} downsamplings, {SIDE}x{SIDE} in windows of {WINDOW}",
            ours,
            f"MONAI, {overlap:.0%} overlap",
            theirs,
            floor,
            f"worst pixel off by {error:.0e} of the peak, MONAI's by {seams:.0%}",
        )


def from_disk_to_disk(side):
    """Seconds, and the MB that one run adds to the resident peak. The files are Zarr, as mapped pages would count."""
    import zarr

    plan = plan_in_windows(seeded_unet(3), side)
    with tempfile.TemporaryDirectory() as folder:
        x, out = (
            zarr.create_array(Path(folder, name), shape=plan.shape, chunks=(1, 1, *plan.tile), dtype="f4")
            for name in ("x", "out")
        )
        for tile in plan:
            x[tile.write] = np.random.default_rng(0).random(x[tile.write].shape, np.float32)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        seconds = best_time(lambda: plan.run(x, out=out), repeats=1)
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def run():
    # First and in fresh processes, because a process's peak never falls and its children inherit it.
    for side in (1280, 4048):
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            seconds, peak = pool.submit(from_disk_to_disk, side).result()
        yield Row(f"Tile {side}x{side} from disk to disk", seconds, note=f"adds {peak:.0f} MB to the peak memory")

    yield from beside_monai(3, {0.25: 1, 0.5: 2})
    yield from beside_monai(4, {0.25: None, 0.5: None})

    model = seeded_unet(3)
    huge = partial(sc.plan_tiles, model, (1, 1, 100_000, 100_000), tile=416)
    seconds = best_time(huge)
    tracemalloc.start()
    count, peak = len(huge()), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    yield Row("Plan 100,000 x 100,000 pixels", seconds, note=f"{count:,} tiles, {peak / 1e6:.1f} MB allocated")
