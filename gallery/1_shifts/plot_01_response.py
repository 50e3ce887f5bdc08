"""
A shift moves the response
==========================

What happens to a convolution's output when its input moves? Plant a pattern, filter for it, and move it: the response
moves by the same offset, and a proof says that it always will.
"""

import matplotlib.pyplot as plt
import numpy as np
import sympy as sp

import symconv as sc

# sphinx_gallery_thumbnail_panel = "Response"

pattern = np.array([[1, 1, 1], [1, 0, 0], [1, 1, 0]])
image = np.zeros((12, 16), int)
image[2:5, 2:5] = pattern

detector = sc.Conv(weights=2 * pattern - 1, padding="same")
shift = sc.Shift(4, 8)

figure, panels = plt.subplots(1, 4, figsize=(11, 2.4), layout="constrained")
for (left, right), x, name in [(panels[:2], image, "Image"), (panels[2:], shift(image), "Shifted by (4, 8)")]:
    response = detector(x)
    peak = tuple(np.argwhere(response == response.max())[0].tolist())
    left.imshow(x, cmap="gray_r")
    left.set_title(name)
    right.imshow(response, cmap="RdBu_r", vmin=-6, vmax=6)
    right.set_title(f"Response: peak at {peak}")
plt.setp(panels, xticks=range(0, 16, 4), yticks=range(0, 12, 4))
plt.show()

# %%
# One output pixel is a weighted sum of the pixels around it, with weights that do not depend on the position.

i, j, d, e = sp.symbols("i j d e", integer=True)
any_kernel = sc.Conv((2, 2))
print(sc.expression(any_kernel, (i, j)).doit())

# %%
# So shifting before the convolution and shifting after it give the same sum, for every kernel and every offset.
# :ref:`Proofs` shows the steps of such a proof.

print(sc.prove(any_kernel, sc.Equivariance(sc.Shift(d, e))))
