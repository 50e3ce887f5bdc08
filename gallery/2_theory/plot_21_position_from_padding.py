"""
How far in does zero padding reveal position?
=============================================

On an image that is 1 everywhere, only the padding can tell one place from another. Give every place a target of its
own: the conflicts that :func:`~symconv.loss_floor` reports are then the places that no weights can tell apart. Each
padded 3x3 layer carries the edge one pixel further in, and circular padding has no edge.
"""

import matplotlib.pyplot as plt
import numpy as np

import symconv as sc

# sphinx_gallery_thumbnail_panel = "Depth 3"

side = 15
image = np.ones((side, side), int)
targets = np.arange(side**2).reshape(side, side)

figure, axes = plt.subplots(1, 4, figsize=(11, 3.6), layout="constrained")
for axis, (depth, mode) in zip(axes, [(1, "zeros"), (3, "zeros"), (5, "zeros"), (5, "circular")], strict=True):
    network = sc.Sequential(*[sc.Conv((3, 3), padding="same", mode=mode), sc.ReLU()] * depth)
    alike = np.ones((side, side))
    for conflict in sc.loss_floor(network, [image], [targets]).conflicts:
        for place in conflict:
            alike[place.position] = len(conflict)
    reach = np.argmax(alike[side // 2] == alike.max())
    picture = axis.imshow(alike, norm="log", vmin=1, vmax=side**2)
    axis.set(title=f"Depth {depth}, {mode}\nposition shows {reach} px in", xticks=[], yticks=[])
figure.colorbar(picture, ax=axes, label="places that look the same", shrink=0.8, format="%d")

plt.show()
