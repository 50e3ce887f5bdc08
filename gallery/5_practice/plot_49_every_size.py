"""
Every size that works, from one proof
=====================================

This network pools by three, and then halves the result. Which sizes keep a flip? With ``None`` for the sides, one
call answers for all of them.
"""

import matplotlib.pyplot as plt

import symconv as sc

# sphinx_gallery_thumbnail_panel = "Proved equivariant to all"

net = sc.Sequential(sc.AvgPool((3, 3)), sc.MaxPool((3, 3), stride=2, padding=1))
claims = {"a flip": sc.Flip(), "a quarter turn": sc.Rot90(), "all of D4": sc.D4}
results = {name: sc.check(net, sc.Equivariance(symmetry), (None, None)) for name, symmetry in claims.items()}
print(results["all of D4"])

# %%
# No size in the picture was tried: each dot only asks ``result.sizes``. A flip and a quarter turn each reverse the
# columns, and so restrict the width alone. The whole group restricts both sides.

figure, axes = plt.subplots(1, 3, figsize=(11, 4.3), layout="constrained", sharey=True)
sides = range(7, 40)
for ax, (name, result) in zip(axes, results.items(), strict=True):
    proved = [(width, height) for height in sides for width in sides if (height, width) in result.sizes]
    ax.scatter([width for width in sides for _ in sides], [*sides] * len(sides), s=3, color="0.8")
    ax.scatter(*zip(*proved, strict=True), s=28)
    ax.set(title=f"Proved equivariant to {name}", xlabel="width", aspect="equal")
axes[0].set_ylabel("height")
plt.show()
