"""
The boundary's terms, for every size
====================================

Which terms does padding add to a shifted signal, and which does it drop? One residual with a symbolic position and size
holds them all: none in the interior, and a few at each edge, however long the signal is.
"""

import matplotlib.pyplot as plt
import numpy as np
import sympy as sp

import symconv as sc

i, n = sp.Symbol("i", integer=True), sp.Symbol("n", integer=True, positive=True)
layer = sc.Conv((5,), padding="same")
residual = sc.residual(layer, sc.Equivariance(sc.Shift(2)), i, shape=(n,))

sizes = range(3, 17)
terms = np.full((len(sizes), max(sizes)), np.nan)
for row, size in enumerate(sizes):
    for position in range(2, size):  # the first two positions have no partner
        value = residual.xreplace({n: sp.Integer(size), i: sp.Integer(position)})
        terms[row, position] = 0 if value == 0 else len(sp.Add.make_args(value))

figure, panel = plt.subplots(figsize=(5.4, 4.2), layout="constrained")
cells = panel.pcolormesh(range(max(sizes)), sizes, terms, cmap=plt.get_cmap("OrRd", 4), vmin=-0.5, vmax=3.5, ec="white")
panel.set(title="Terms in the residual of a shift by 2", xlabel="position i", ylabel="size n")
panel.invert_yaxis()
figure.colorbar(cells, ticks=range(4))
plt.show()

# %%
# These are the pieces for all but the smallest sizes. At the left edge the moved run reads ``X[-1]`` and ``X[-2]``,
# which have entered the frame. At the right edge it has lost the last two samples.

for value, where in residual.args[-5:]:
    print(f"{where!s:<14}{value}")

# %%
# A residual has one term for each sample, so it also tells which kernels keep a symmetry. With a stride of 2, the
# interior of a flipped signal of odd size needs only ``K[0] = K[2]``. At an even size it needs ``K[0] = 0``
# and ``K[1] = K[2]``: a kernel that is symmetric about a place between its taps.

strided = sc.Conv((3,), stride=2, padding=1)
for name, size in {"odd": 2 * n + 7, "even": 2 * n + 8}.items():
    interior, _ = sc.residual(strided, sc.Equivariance(sc.Flip()), i, shape=(size,)).args[-1]
    print(f"{name:<5}", *sorted({str(term.as_independent(i)[0]) for term in interior.args}), sep="   ")

# %%
# A shift by 1 moves that layer's output by half a pixel. Held against the unmoved output, what is left is the aliasing.
# It vanishes only for the kernel of zeros.

print(sc.residual(strided, sc.Equivariance(sc.Shift(1)), i))
