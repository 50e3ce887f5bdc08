"""
When does pooling give invariance?
==================================

A global pool forgets where things are, but only if the layers before it treat every place alike. Slide one pixel
across a frame and watch the pooled output: it stays level exactly where invariance is proved.
"""

import matplotlib.pyplot as plt
import numpy as np

import symconv as sc

# sphinx_gallery_thumbnail_panel = '"same"'


def pooled(*layers):
    return sc.Sequential(*layers, sc.ReLU(), sc.GlobalPool("sum"))


def conv(**options):
    return sc.Conv(weights=[1, 2, 4], **options)


def second():
    return sc.Conv(weights=[3, -2, 1], padding="full")


side = 10
cases = {
    "Full padding": (pooled(conv(padding="full"), sc.ReLU(), second()), sc.Shift()),
    "Torus": (pooled(conv(padding="same", mode="circular")), sc.Roll()),
    '"same" padding': (pooled(conv(padding="same")), sc.Shift()),
    "Stride 2": (pooled(conv(padding="full", stride=2)), sc.Shift()),
    "A bias before padding": (pooled(conv(padding="full", bias=2), sc.ReLU(), second()), sc.Shift()),
}
figure, axes = plt.subplots(1, len(cases), figsize=(12, 2.9), layout="constrained")
for axis, (name, (network, symmetry)) in zip(axes, cases.items(), strict=True):
    verdict = sc.check(network, sc.Invariance(symmetry), shape=(side,)).verdict
    axis.plot([network(pixel) for pixel in np.eye(side)], "o-", color="C0" if verdict == "proved" else "C3")
    axis.set(title=f"{name}\n{verdict}", xlabel="place of the pixel", xticks=range(0, side, 3))
axes[0].set_ylabel("pooled output")

# %%
# For turns, pooling over space is not enough. The kernel must be symmetric, or the orientations must be pooled too.
# Training on turned images may bring generic weights close to symmetric ones, but only a constraint promises it.

networks = {
    "Generic kernel": pooled(sc.Conv((3, 3))),
    "Symmetric kernel": pooled(sc.Conv(weights=sc.symmetric_kernel((3, 3), sc.C4))),
    "Every orientation": pooled(sc.LiftConv((3, 3), sc.C4)),
    "Every orientation, pooled": pooled(sc.LiftConv((3, 3), sc.C4), sc.GroupPool(sc.C4)),
}
for name, network in networks.items():
    print(f"{name:26} {sc.check(network, sc.Invariance(sc.C4), shape=(8, 8)).verdict}")

plt.show()
