"""
Why does a tiled decoder drift in tone?
=======================================

A group norm takes its mean and variance from all that it is given. In a tile, those are the tile's: a dark one is
brightened, and a flat one gains contrast. Blending hides the edges between tiles, but not the drift. A sweep gathers
the whole image's statistics in one pass, and applies them in the next.

The decoder here is made by hand, so that its right answer is known: it enlarges a photograph four times, through one
group norm whose weights restore the photograph's own tone.
"""

import itertools

import matplotlib.pyplot as plt
import torch
from skimage import data
from torch import nn

import symconv as sc

photo = torch.tensor(data.astronaut() / 255, dtype=torch.float32).movedim(-1, 0)[None]
latent = nn.functional.avg_pool2d(photo, 4)
norm = nn.GroupNorm(1, 3)
nn.init.constant_(norm.weight, latent.std().item())
nn.init.constant_(norm.bias, latent.mean().item())
decoder = nn.Sequential(nn.Upsample(scale_factor=4, mode="bicubic"), norm).requires_grad_(False)

plan = sc.plan_tiles(decoder, latent.shape, memory="2MB")
print(plan)

# %%
# The usual way, beside the plan: tiles of 32 latent pixels that overlap by a quarter, blended by ramps.

ramp = torch.minimum(torch.arange(1, 129), torch.arange(128, 0, -1)).clamp(max=32)
total, weight = torch.zeros_like(photo), torch.zeros_like(photo)
for top, left in itertools.product(range(0, 97, 24), repeat=2):
    place = (..., slice(4 * top, 4 * top + 128), slice(4 * left, 4 * left + 128))
    total[place] += ramp[:, None] * ramp * decoder(latent[..., top : top + 32, left : left + 32])
    weight[place] += ramp[:, None] * ramp

whole = decoder(latent)
results = {"One whole call": whole, "Blended tiles": total / weight, "A sweep within 2 MB": plan.run(latent)}

figure, axes = plt.subplots(1, 3, figsize=(11, 4.5), layout="constrained")
for (title, result), ax in zip(results.items(), axes, strict=True):
    ax.imshow(result[0].movedim(0, -1).clamp(0, 1))
    ax.set_title(title if result is whole else f"{title}\nworst error {(result - whole).abs().max():.1g}")
    ax.set_axis_off()
plt.show()
