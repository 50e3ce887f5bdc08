"""
Which kernels commute with a turn?
==================================

Turning the image equals turning the kernel the other way, and then the response. The response itself therefore turns
with the image exactly when the kernel is symmetric.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage import data

import symconv as sc

# sphinx_gallery_thumbnail_panel = "C4"

image = data.camera()[80:208:2, 170:298:2].astype(int)
kernel = np.array([[1, 0, -1], [2, 0, -2], [1, 0, -1]])
turn, back = sc.Rot90(), sc.Rot90(-1)

panels = {
    "Turn the image,\nthen filter": sc.Conv(weights=kernel)(turn(image)),
    "Turn the kernel back, filter,\nthen turn: equal": turn(sc.Conv(weights=back(kernel))(image)),
    "Filter,\nthen turn: different": turn(sc.Conv(weights=kernel)(image)),
}
figure, axes = plt.subplots(1, 3, figsize=(9, 3.9), layout="constrained")
for axis, (title, response) in zip(axes, panels.items(), strict=True):
    axis.imshow(response, cmap="RdBu_r", vmin=-500, vmax=500)
    axis.set(title=title, xticks=[], yticks=[])

# %%
# :func:`~symconv.symmetric_kernel` gives the most general kernel that commutes with a group. It is equivariant, which
# does not make it invariant.

figure, axes = plt.subplots(1, 3, figsize=(9, 4.3), layout="constrained")
for axis, group in zip(axes, [sc.Flip(), sc.C4, sc.D4], strict=True):
    weights = sc.symmetric_kernel((5, 5), group)
    layer = sc.Conv(weights=weights)
    equivariance, invariance = (sc.check(layer, claim(group)).verdict for claim in (sc.Equivariance, sc.Invariance))
    title = f"{group}: {sc.parameter_count(layer)} weights\nequivariance {equivariance}\ninvariance {invariance}"
    colours = np.unique(weights.astype(str), return_inverse=True)[1]
    axis.imshow(colours.reshape(5, 5), cmap="tab20", vmin=0, vmax=19, alpha=0.6)
    axis.set(title=title, xticks=[], yticks=[])
    for (row, column), weight in np.ndenumerate(weights):
        axis.text(column, row, weight, ha="center", va="center")

plt.show()
