"""
What does sharing weights rule out?
===================================

A convolution gives equal patches equal scores. Ask it for +1 at one diagonal pair and -1 at another, and no kernel
brings the squared error below 2. A layer that knows its position fits both.
"""

import matplotlib.pyplot as plt
import numpy as np

import symconv as sc

# sphinx_gallery_thumbnail_panel = "Targets"

image = np.diag([1, 1, 0, 1, 1])
targets = np.full((4, 4), np.nan)
targets[0, 0], targets[3, 3] = 1, -1

floor = sc.loss_floor(sc.Conv((2, 2)), [image], [targets])
print("Loss:    ", floor.loss)
print(floor)

# %%
# Flipping the kernel changes nothing. Position removes the floor, and the equivariance with it.

models = {
    "Conv": sc.Conv((2, 2)),
    "Conv, flipped": sc.Conv((2, 2), flip=True),
    "LocallyConnected": sc.LocallyConnected((2, 2)),
    "AddCoords, Conv": sc.Sequential(sc.AddCoords(), sc.Conv((2, 2), in_channels=3)),
}
panels = {"Image": image, "Targets": targets}
for name, model in models.items():
    floor = sc.loss_floor(model, [image], [targets])
    verdict = sc.check(model, sc.Equivariance(sc.Shift(1, 1), interior=True), shape=image.shape).verdict
    panels[f"Best {name}\nloss {floor.best_loss}, equivariance {verdict}"] = floor.best(image).astype(float)

figure, axes = plt.subplots(2, 3, figsize=(9, 6.2), layout="constrained")
for axis, (title, values) in zip(axes.T.flat, panels.items(), strict=True):
    axis.imshow(values, cmap="RdBu_r", vmin=-3.5, vmax=3.5)
    axis.set(title=title, xticks=[], yticks=[])
    for (row, column), value in np.ndenumerate(values):
        axis.text(column, row, "·" if np.isnan(value) else f"{value:.2g}", ha="center", va="center")

# %%
# In return, the number of shared weights does not grow with the image.

for side in (32, 1000):
    shared, unshared = (sc.parameter_count(layer((3, 3)), (side, side)) for layer in (sc.Conv, sc.LocallyConnected))
    print(f"At {side}x{side}, a 3x3 Conv has {shared} weights, and a LocallyConnected layer has {unshared:,}.")

plt.show()
