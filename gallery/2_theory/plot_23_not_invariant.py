"""
Is convolution shift invariant?
===============================

No: the response moves with the image. The trap is to test on an image that is the same everywhere, which no shift
changes, so that its response cannot change either.
"""

import matplotlib.pyplot as plt
import numpy as np

import symconv as sc

# sphinx_gallery_thumbnail_panel = "Ones, zero"

kernel = np.diag([0, 1, 1])
layer = sc.Conv(weights=kernel, flip=True, padding="full")
ones = np.ones((3, 3), int)
response = layer(ones)
endless = sc.Conv(weights=kernel, flip=True, padding="full", mode="circular")(ones)

panels = {
    "Kernel K": kernel,
    f"Ones, zero outside:\nJ[0, 1] = {response[0, 1]}, but J[1, 1] = {response[1, 1]}": response,
    f"Ones everywhere:\nJ = {endless[0, 0]} everywhere": endless,
}
figure, axes = plt.subplots(1, 3, figsize=(9, 3.5), layout="constrained")
for axis, (title, values) in zip(axes, panels.items(), strict=True):
    axis.imshow(values, cmap="Blues", vmin=0, vmax=4)
    axis.set(title=title, xticks=range(len(values)), yticks=range(len(values)))
    for (row, column), value in np.ndenumerate(values):
        axis.text(column, row, value, ha="center", va="center")

print(sc.check(layer, sc.Equivariance(sc.Shift())))
print()
print(sc.check(layer, sc.Invariance(sc.Shift(1, 0))))

plt.show()
