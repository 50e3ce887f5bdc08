r"""
Why does convolution commute with shifts, and what does a turn do?
==================================================================

:mod:`symconv.theorems` derives the answers for complex images :math:`I` and kernels :math:`K`, and checks each step.
Jupyter typesets a theorem by itself; this page needs a small wrapper.
"""

import html

import matplotlib.pyplot as plt
import numpy as np

import symconv as sc


class Typeset:
    def __init__(self, theorem):
        theorem.verify()
        print(f"Verified in {len(theorem.steps)} steps.")
        self.latex = theorem.latex()

    def _repr_html_(self):
        return rf'<div class="math" style="overflow: auto hidden; font-size: 90%">\[{html.escape(self.latex)}\]</div>'


# %%
# Image and kernel trade places
# -----------------------------
# The checker accepts a change of variables only if it is a bijection of the whole space, with the right Jacobian.

Typeset(sc.theorems.commutativity(ndim=2))

# %%
# On the grid, the integral becomes a sum.

Typeset(sc.theorems.commutativity(ndim=2, form="discrete"))

# %%
# With channels, the kernel has four axes. Each group takes :math:`C` channels and gives :math:`M`.

Typeset(sc.theorems.commutativity(ndim=2, form="multichannel"))

# %%
# The layers agree, on complex numbers too.

rng = np.random.default_rng(0)
image, kernel = (rng.integers(-2, 3, (*shape, 2)) @ [1, 1j] for shape in [(6, 6), (3, 3)])
responses = {
    "|I * K|: the kernel slides": sc.Conv(weights=kernel, flip=True, padding="full")(image),
    "|K * I|: the image slides": sc.Conv(weights=image, flip=True, padding="full")(kernel),
}
figure, axes = plt.subplots(1, 2, figsize=(6, 3.2), layout="constrained")
for axis, (title, response) in zip(axes, responses.items(), strict=True):
    axis.imshow(np.abs(response))
    axis.set(title=title, xticks=[], yticks=[])
plt.show()

# %%
# Shifts
# ------

Typeset(sc.theorems.shift_equivariance(ndim=1))

# %%

Typeset(sc.theorems.shift_equivariance(ndim=2, form="multichannel"))

# %%
# Flipping the kernel
# -------------------

Typeset(sc.theorems.kernel_flip(ndim=1, form="discrete"))

# %%
# Turns
# -----
# :math:`I_R` is the turned image, and :math:`L` is the kernel turned the other way. In the plane, for any angle:

Typeset(sc.theorems.turn_in_the_plane())

# %%
# On the grid, for a quarter turn:

Typeset(sc.theorems.turn_on_the_grid(sc.Rot90()))

# %%
# So a symmetric kernel, for which :math:`L = K`, commutes with the turn. No other does:

Typeset(sc.theorems.kernel_symmetry(sc.Rot90()))
