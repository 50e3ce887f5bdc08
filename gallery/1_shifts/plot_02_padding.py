"""
Where each padding mode breaks a shift
======================================

Does a cleverer padding save shift equivariance? Every mode invents pixels that the scene does not have, so all break
it in the same band. They differ only in how much.
"""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import PowerNorm
from skimage import data

import symconv as sc

# sphinx_gallery_thumbnail_panel = "zeros"

MODES = ["zeros", "reflect", "replicate", "circular"]

scene = data.camera()[::4, ::4].astype(float)
image, moved = scene[24:72, 40:88], scene[18:66, 34:82]
shift = sc.Shift(6, 6)

figure, panels = plt.subplots(1, 4, figsize=(10, 2.9), layout="constrained")
for panel, mode in zip(panels, MODES, strict=True):
    blur = sc.Conv(weights=np.full((7, 7), 1 / 49), padding="same", mode=mode)
    gap = np.abs(blur(moved) - shift(blur(image)))[6:, 6:]
    picture = panel.imshow(gap, cmap="magma", norm=PowerNorm(0.5, 0, 140))
    panel.set(title=f"{mode}: up to {gap.max():.0f}", xticks=[], yticks=[])
figure.colorbar(picture, ax=panels, shrink=0.8, label="gap in grey levels")
plt.show()

# %%
# :func:`~symconv.analyze` finds that band without an image: it holds the outputs whose receptive field overhangs.

sc.analyze(blur, image.shape).plot(position=(1, 20))
plt.show()

# %%
# The residual f(g x) - g f(x) shows the very terms that are to blame. Here it is at the last of five pixels, for any
# kernel of three taps. The kernel should have read ``X[4]``, which has left the frame, and reads the padding instead.
# ``X[-1]`` is the pixel that has entered on the other side.

for mode in MODES:
    layer = sc.Conv((3,), padding="same", mode=mode)
    print(f"{mode:<10}", sc.residual(layer, sc.Equivariance(sc.Shift(1)), (4,), shape=(5,)))

# %%
# Away from the edge every mode is proved equivariant. Circular padding also commutes with a roll, in which what leaves
# on one side enters on the other.

claims = {
    "shift": sc.Equivariance(sc.Shift(1, 1)),
    "interior": sc.Equivariance(sc.Shift(1, 1), interior=True),
    "roll": sc.Equivariance(sc.Roll()),
}
print(f"{'':<10}", *(f"{name:<9}" for name in claims))
for mode in MODES:
    layer = sc.Conv((3, 3), padding="same", mode=mode)
    print(f"{mode:<10}", *(f"{sc.check(layer, claim, (8, 8)).verdict:<9}" for claim in claims.values()))
