"""
A proof, a boundary and a counterexample
========================================

What does symconv say about a convolution? It proves the textbook claim, shows where a real image breaks it, and finds
a small input on which a SciPy filter fails a claim that sounds just as true.
"""

# %%
# On the infinite grid, a convolution commutes with a shift. The kernel's size, its weights and the offset are all
# symbols, so the proof covers every one.

import matplotlib.pyplot as plt
import numpy as np
import sympy as sp
from scipy import ndimage
from skimage import data

import symconv as sc

# sphinx_gallery_thumbnail_panel = "Gap between"

h, w = sp.symbols("h w", integer=True, positive=True)
d, e = sp.symbols("d e", integer=True)

print("1. Any convolution, on the infinite grid\n")
proved = sc.prove(sc.Conv((h, w)), sc.Equivariance(sc.Shift(d, e)))
proved.proof.verify()
print(proved)

# %%
# A photograph has an edge. Blur it with zero padding, move the frame, and blur it again: the two results differ, but
# only at pixels that :func:`~symconv.analyze` names without running anything.

scene = data.camera()[::2, ::2].astype(float)
photo, moved = scene[24:152, 72:200], scene[16:144, 48:176]
shift = sc.Shift(8, 24)  # moved[p] equals photo[p - (8, 24)]
blur = sc.Conv(weights=np.full((9, 9), 1 / 81), padding="same")

overlap = shift(np.ones(photo.shape, bool))
gap = np.where(overlap, np.abs(blur(moved) - shift(blur(photo))), np.nan)
spoiled = sc.analyze(blur, photo.shape).spoiled
predicted = overlap & (spoiled | shift(spoiled))

print("\n2. A 9x9 blur of a 128x128 photograph\n")
print("It is blurred with zero padding, before and after a shift of the frame.")
print(f"Largest gap at the {predicted.sum():,} pixels that read padding: {gap[predicted].max():.3g} grey levels")
print(f"Largest gap at the {(overlap & ~predicted).sum():,} others: {gap[overlap & ~predicted].max():.3g}")
print(sc.prove(blur, sc.Equivariance(shift, interior=True), photo.shape))

figure, panels = plt.subplots(1, 4, figsize=(10, 2.9), layout="constrained")
panels[0].imshow(photo, cmap="gray")
panels[1].imshow(moved, cmap="gray")
figure.colorbar(panels[2].imshow(gap, cmap="magma"), shrink=0.8, label="grey levels")
panels[3].imshow(np.where(overlap, predicted, np.nan), cmap="magma", vmax=1.25)
titles = ["Photograph", "Frame moved by (8, 24)", "Gap between the blurs", "Predicted: spoiled pixels"]
for panel, title in zip(panels, titles, strict=True):
    panel.set(title=title, xticks=[], yticks=[])

# %%
# The peak of a blurred image should not depend on where its content lies. symconv cannot look inside SciPy, so it
# searches, and shrinks what it finds.


def peak(image):
    return ndimage.gaussian_filter(image, sigma=1).max()


print("\n3. The peak of scipy.ndimage.gaussian_filter\n")
print(sc.check(peak, sc.Invariance(sc.Shift(0, 1))))
print("SciPy reflects the image at its edge, so a pixel there is counted twice.")

figure.savefig("tour.png", dpi=150)
print("\nThe picture of part 2 is in tour.png, in the working folder.")
