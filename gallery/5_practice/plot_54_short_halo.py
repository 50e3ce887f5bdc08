"""
What does a shorter halo cost?
==============================

The exact halo covers all that an output could read. The rim of that often has little weight, so a shorter halo may be
good enough. :func:`~symconv.measure` with :class:`~symconv.Agrees` gives its error on your own images.

The network here smooths a photograph with twelve layers of 3x3 windows, at half its resolution.
"""

import itertools

import matplotlib.pyplot as plt
import numpy as np
from skimage import data

import symconv as sc

photo = data.camera()[64:320, 128:384] / 255
blur = sc.Conv(weights=np.outer([1, 2, 1], [1, 2, 1]) / 16, padding="same")
net = sc.Sequential(sc.AvgPool(2), *[blur] * 12, sc.Upsample(2, mode="linear"))
exact = sc.plan_tiles(net, photo.shape, tile=64).halo[0]


def tiled(halo):
    def run(x):
        output = np.empty_like(x)
        for top, left in itertools.product(*(range(0, side, 64) for side in x.shape)):
            row, column = max(top - halo, 0), max(left - halo, 0)
            tile = net(x[row : top + 64 + halo, column : left + 64 + halo])
            output[top : top + 64, left : left + 64] = tile[top - row :, left - column :][:64, :64]
        return output

    return run


found = {halo: sc.measure(tiled(halo), sc.Agrees(net), photo) for halo in range(0, exact + 1, 2)}
short = [halo for halo in found if halo < exact]

figure, ax = plt.subplots(figsize=(5.6, 3.9), layout="constrained")
ax.semilogy(short, [found[halo].worst for halo in short], marker=".", label="worst pixel")
ax.semilogy(short, [found[halo].error for halo in short], marker=".", label="relative error")
ax.axhline(1 / 255, color="0.5", linestyle=":", label="one grey level")
ax.axvline(exact, color="0.2", label=f"exact from {exact}")
ax.set(title="The error of tiles falls fast with their halo", xlabel="halo in pixels")
ax.legend(frameon=False, loc="lower left")
plt.show()

# %%
# About half of the exact halo keeps every pixel of this photograph within one grey level. That is a measurement and no
# bound: other images may fare worse. The map shows where the error lies.

enough = min(halo for halo in found if found[halo].worst < 1 / 255)
print(f"A halo of {enough}: {found[enough]}\nThe exact halo of {exact} leaves {found[exact].worst:.1g}.")
found[enough].plot()
plt.show()
