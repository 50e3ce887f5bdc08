"""
How much overlap removes the seams?
===================================

A network that runs tile by tile pads each tile as if the image ended there, and seams appear. Overlap hides them only
if it covers all that an output reads, and only if each tile starts on the grid of the network's pools.
:func:`~symconv.plan_tiles` works out both.

The network here is a small hourglass that evens out the lighting of a photograph: it subtracts a smooth copy,
computed at a quarter of the resolution.
"""

import itertools

import matplotlib.pyplot as plt
import numpy as np
from skimage import data

import symconv as sc

# sphinx_gallery_thumbnail_panel = "Worst error"

photo = data.camera()[64:320, 128:384] / 255
blur = sc.Conv(weights=np.full((5, 5), 1 / 25), padding="same")
smooth = sc.Sequential(sc.AvgPool(4), blur, blur, sc.Upsample(4, mode="linear"), sc.Conv(weights=[[-1]]))
net = sc.Parallel(sc.Identity(), smooth)

plan = sc.plan_tiles(net, photo.shape, tile=64)
print(plan)
plan.plot()
plt.show()

# %%
# Guessed overlaps, beside the plan. An overlap of 22 pixels is more than the 20 that the plan reads and still fails,
# because its tiles start between the cells of the 4x4 pool.


def with_overlap(overlap):
    result = np.empty_like(photo)
    for top, left in itertools.product(range(0, 256, 64), repeat=2):
        size = 64 + 2 * overlap
        row, column = (np.clip(start - overlap, 0, 256 - size) for start in (top, left))
        tile = net(photo[row : row + size, column : column + size])
        result[top : top + 64, left : left + 64] = tile[top - row :, left - column :][:64, :64]
    return result


whole = net(photo)
results = {f"Overlap of {overlap}": with_overlap(overlap) for overlap in (0, 8, 22)}
results[f"Planned halo of {plan.halo[0]}"] = plan.run(photo)

figure, axes = plt.subplots(2, 4, figsize=(11, 5.8), layout="constrained")
for (title, result), (above, below) in zip(results.items(), axes.T, strict=True):
    error = np.abs(result - whole)
    above.imshow(result, cmap="gray", vmin=-0.5, vmax=0.5)
    above.set_title(title)
    shown = below.imshow(np.maximum(error, 1e-5), cmap="magma", norm="log", vmin=1e-5, vmax=1)
    below.set_title(f"Worst error: {error.max():.2g}")
for ax in axes.flat:
    ax.set_axis_off()
figure.colorbar(shown, ax=axes[1], label="error")
plt.show()
