"""
Why does a tiled decoder drift in tone?
=======================================

An instance or group norm takes its mean and variance from all that it is given. In a tile, those are the tile's: a dark
one is brightened, and a flat one gains contrast. Blending hides the edges between tiles, but not the drift. A sweep
gathers the whole image's statistics in one pass, and applies them in the next.

The decoder here is made by hand, so that its right answer is known: it enlarges a photograph four times, through one
instance norm whose weights restore the photograph's own tone.
"""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import sympy as sp
from skimage import data

import symconv as sc

# sphinx_gallery_thumbnail_panel = "Blended"

latent = sc.AvgPool((4, 4))(np.moveaxis(data.astronaut() / 255, -1, 0))
mean, scale = sc.GlobalPool("mean"), sc.Pointwise(lambda variance: 1 / sp.sqrt(variance + 1e-5))
decoder = sc.Sequential(
    sc.Upsample((4, 4), mode="linear"),
    sc.Parallel(sc.Identity(), sc.Sequential(mean, sc.Pointwise(lambda x: -x))),
    sc.Parallel(sc.Identity(), sc.Sequential(sc.Pointwise(lambda x: x**2), mean, scale), merge="multiply"),
    sc.Conv(
        weights=np.diag(latent.std((1, 2)))[..., None, None], bias=latent.mean((1, 2)), in_channels=3, out_channels=3
    ),
)

plan = sc.plan_tiles(decoder, latent.shape, memory="4MB")
print(plan)

# %%
# The usual way, beside the plan: tiles of 32 latent pixels that overlap by a quarter, blended by ramps.

whole = decoder(latent)
ramp = np.minimum(np.arange(1, 129), np.arange(128, 0, -1)).clip(max=32)
total, weight = np.zeros_like(whole), np.zeros_like(whole)
for top, left in itertools.product(range(0, 97, 24), repeat=2):
    place = np.s_[:, 4 * top : 4 * top + 128, 4 * left : 4 * left + 128]
    total[place] += np.outer(ramp, ramp) * decoder(latent[:, top : top + 32, left : left + 32])
    weight[place] += np.outer(ramp, ramp)
results = {"One whole call": whole, "Blended tiles": total / weight, "A sweep within 4 MB": plan.run(latent)}

figure, axes = plt.subplots(1, 3, figsize=(11, 4.5), layout="constrained")
for (title, result), ax in zip(results.items(), axes, strict=True):
    ax.imshow(np.moveaxis(result, 0, -1).clip(0, 1))
    ax.set_title(title if result is whole else f"{title}\nworst error {np.abs(result - whole).max():.2g}")
    ax.set_axis_off()
plt.show()
