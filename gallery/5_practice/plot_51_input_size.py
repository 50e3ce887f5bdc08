"""
Why 225 pixels suit a ResNet better than 224
============================================

At an even size, a 3x3 window of stride 2 uses the padding before the image and never that after it. ResNet-18 halves
its maps five times, so its grid of outputs leans towards the upper left. :func:`~symconv.analyze` finds the sizes at
which it does not.
"""

import matplotlib.pyplot as plt
import numpy as np

import symconv as sc

# sphinx_gallery_thumbnail_panel = "Output grid at 224"

net = sc.zoo.resnet18()
print(sc.analyze(net, (3, 224, 224)))

# %%
# Each dot is the centre of one output's receptive field. At 224 the last ones stop 31 pixels short of the edge, so a
# flipped image is sampled at other places.

figure, (*grids, curve) = plt.subplots(1, 3, figsize=(11, 3.9), layout="constrained")
for ax, side in zip(grids, (224, 225), strict=True):
    geometry = sc.analyze(net, (3, side, side))
    first = geometry.receptive_field[0] // 2 - geometry.context[0][0]
    centres = first + int(geometry.stride[0]) * np.arange(geometry.sides[0])
    ax.add_patch(plt.Rectangle((0, 0), side - 1, side - 1, color="0.92", zorder=0))
    ax.scatter(*np.meshgrid(centres, centres), s=20, label="image")
    ax.scatter(*np.meshgrid(*[side - 1 - centres] * 2), s=90, color="none", edgecolor="C1", label="flipped image")
    ax.set(
        title=f"Output grid at {side} pixels", xlabel="input pixel", aspect="equal", xlim=(-12, 236), ylim=(236, -12)
    )
figure.legend(*grids[0].get_legend_handles_labels(), loc="outside lower left", ncols=2, frameon=False)

sides = range(190, 262)
curve.plot(sides, [float(sc.analyze(net, (3, n, n)).mirror_offset[0]) for n in sides], ".")
curve.set(title="Zero only at 32k + 1", xlabel="input size", ylabel="mirror offset, in output pixels")
curve.set_xticks([193, 225, 257])
plt.show()
