"""
At which sizes does a stride keep turns?
========================================

A flip swaps the two ends of an axis, so the first and the last window must overhang equally. With padding p on both
sides and a kernel that spans k pixels, that is when the stride divides n + 2p - k.
"""

import matplotlib.pyplot as plt
import numpy as np

import symconv as sc

# sphinx_gallery_thumbnail_panel = "n = 8"

span, stride, padding = 3, 2, 1
layer = sc.Conv(weights=sc.symmetric_kernel((span, span), sc.C4), stride=stride, padding=padding)
print("Turns are kept at", sc.analyze(layer).mirror_sizes[0])

figure, axes = plt.subplots(1, 3, figsize=(11, 3), layout="constrained", sharey=True)
for axis, side in zip(axes, (7, 8, 9), strict=True):
    verdict = sc.check(layer, sc.Equivariance(sc.C4), shape=(side, side)).verdict
    offset = sc.analyze(layer, shape=(side, side)).mirror_offset[0]
    starts = np.arange(-padding, side + padding - span + 1, stride)
    stagger = 0.3 * (np.arange(len(starts)) % 2)
    axis.barh(1.2 + stagger, span - 0.1, 0.25, left=starts + 0.05, color="tab:blue")
    axis.barh(0, 0.9, 0.6, left=np.arange(side) + 0.05, color="0.4")
    axis.barh(0, 0.9, 0.6, left=np.r_[-padding:0, side : side + padding] + 0.05, color="0.88")
    axis.barh(-1.2 - stagger, span - 0.1, 0.25, left=side - span - starts[::-1] + 0.05, color="tab:orange")
    axis.set(title=f"n = {side}: {verdict}\nmirror offset {offset}", xticks=[])
axes[0].set_yticks([1.35, 0, -1.35], ["windows", "pixels and\npadding", "windows of the\nflipped image"])

plt.show()
