"""
Every size that works, from one proof
=====================================

This network pads its input to a multiple of three, pools by three, and then halves it. Which sizes keep a flip? With
``None`` for the sides, one call answers for all of them.
"""

import matplotlib.pyplot as plt
import torch
from torch.nn import functional as F

import symconv as sc


def net(x: torch.Tensor) -> torch.Tensor:
    rows, columns = (-side % 3 for side in x.shape[2:])
    x = F.pad(x, (columns // 2, columns - columns // 2, rows // 2, rows - rows // 2))
    return F.max_pool2d(F.avg_pool2d(x, 3), 3, stride=2, padding=1)


claims = {"a flip": sc.Flip(), "a quarter turn": sc.Rot90(), "all of D4": sc.D4}
results = {name: sc.check(net, sc.Equivariance(symmetry), (1, 1, None, None)) for name, symmetry in claims.items()}
print(results["all of D4"])

# %%
# No size in the picture was tried: each dot only asks ``result.sizes``. A flip and a quarter turn each reverse the
# columns, and so restrict the width alone. The whole group restricts both sides.

figure, axes = plt.subplots(1, 3, figsize=(11, 4.3), layout="constrained", sharey=True)
sides = range(7, 31)
for ax, (name, result) in zip(axes, results.items(), strict=True):
    proved = [(width, height) for height in sides for width in sides if (1, 1, height, width) in result.sizes]
    ax.scatter([width for width in sides for _ in sides], [*sides] * len(sides), s=3, color="0.8")
    ax.scatter(*zip(*proved, strict=True), s=28)
    ax.set(title=f"Proved equivariant to {name}", xlabel="width", aspect="equal")
axes[0].set_ylabel("height")
plt.show()
