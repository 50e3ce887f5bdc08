"""
Every size that works, from one proof
=====================================

This network pools by three, and then halves the result. Which sizes keep a flip or a turn? With ``None`` for the sides,
one call answers for all of them.
"""

import matplotlib.pyplot as plt

import symconv as sc

# sphinx_gallery_thumbnail_panel = "Proved for quarter"

net = sc.Sequential(sc.AvgPool((3, 3)), sc.MaxPool((3, 3), stride=2, padding=1))
claims = {"a flip": sc.Flip(), "quarter turns": sc.C4}
results = {name: sc.check(net, sc.Equivariance(symmetry), (None, None)) for name, symmetry in claims.items()}
print(results["quarter turns"])

# %%
# No size in the picture was tried: each dot only asks ``result.sizes``. A flip reverses the columns, and so
# restricts the width alone. The four quarter turns restrict both sides.

figure, axes = plt.subplots(1, 2, figsize=(8, 4.3), layout="constrained", sharey=True)
sides = range(7, 40)
for ax, (name, result) in zip(axes, results.items(), strict=True):
    proved = [(width, height) for height in sides for width in sides if (height, width) in result.sizes]
    ax.scatter([width for width in sides for _ in sides], [*sides] * len(sides), s=3, color="0.8")
    ax.scatter(*zip(*proved, strict=True), s=28)
    ax.set(title=f"Proved for {name}", xlabel="width", aspect="equal")
axes[0].set_ylabel("height")
plt.show()
