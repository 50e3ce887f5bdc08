"""
Where is the seam of my own tiler?
==================================

This tiler runs a small encoder and decoder on tiles of 64 pixels, and reads 8 more around each. Its output looks fine.
:class:`~symconv.Agrees` holds it against the whole model, and says where the two differ and why.
"""

import itertools

import matplotlib.pyplot as plt
import torch
from skimage import data
from torch import nn

import symconv as sc


def block(inputs, outputs):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 5, padding=2), nn.LeakyReLU())


torch.manual_seed(0)
coarse = nn.Sequential(nn.AvgPool2d(4), block(8, 8), nn.Upsample(scale_factor=4))
net = nn.Sequential(block(1, 8), coarse, block(8, 1)).double()


def tiler(halo, size=64):
    def tiled(x: torch.Tensor):
        output = torch.empty_like(x)
        for top, left in itertools.product(*(range(0, side, size) for side in x.shape[-2:])):
            row, column = max(top - halo, 0), max(left - halo, 0)
            tile = net(x[..., row : top + size + halo, column : left + size + halo])
            core = tile[..., top - row :, left - column :][..., :size, :size]
            output[..., top : top + size, left : left + size] = core
        return output

    return tiled


photo = torch.tensor(data.camera()[64:256, 160:352] / 255)[None, None]
print(sc.check(tiler(halo=8), sc.Agrees(net), photo.shape))

with torch.no_grad():
    gap = (tiler(halo=8)(photo) - net(photo)).abs()[0, 0]
figure, ax = plt.subplots(figsize=(5.6, 4.6), layout="constrained")
ax.imshow(photo[0, 0], cmap="gray")
shown = ax.imshow(gap.masked_fill(gap < 1e-12, torch.nan), cmap="autumn_r", norm="log", vmin=1e-6)
figure.colorbar(shown, label="gap between the tiled and the whole output")
ax.set(title="The seams of a halo of 8", xlabel="column", ylabel="row")
plt.show()

# %%
# The halo must also keep each tile on the grid of the pool, so it goes up to the next multiple of 4. That is proved for
# all weights, and at a size that would take long to run.

print(sc.prove(tiler(halo=16, size=1024), sc.Agrees(net), (1, 1, 4096, 4096)))
