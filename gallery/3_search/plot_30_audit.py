"""
An audit of SciPy, scikit-image and OpenCV filters
==================================================

Which everyday filters give the same answer when the image is flipped, turned by a quarter or transposed? The
table has each verdict, and a shrunk witness. A search proves nothing, so the best verdict is "unknown".
"""

import cv2
import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage
from skimage import feature, measure, morphology

import symconv as sc

# sphinx_gallery_thumbnail_panel = "OpenCV's"

ELLIPSE = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
SQUARE = np.ones((2, 2), np.uint8)


def peaks(x):
    marks = np.zeros(x.shape, bool)
    marks[tuple(feature.peak_local_max(x, min_distance=2, exclude_border=False).T)] = True
    return marks


# %%
# Most failures are conventions, not bugs. One counts as documented here if the function's own docstring states the rule
# behind it, and as implied if it follows from a documented centre that an even window does not have.

EVEN = "Implied: an even window has no centre"
FILTERS = {
    "ndimage.gaussian_filter(1)": (lambda x: ndimage.gaussian_filter(x, 1), float, ""),
    "ndimage.median_filter(3)": (lambda x: ndimage.median_filter(x, 3), float, ""),
    "ndimage.median_filter(4)": (lambda x: ndimage.median_filter(x, 4), float, EVEN),
    "ndimage.uniform_filter(2)": (lambda x: ndimage.uniform_filter(x, 2), float, EVEN),
    "ndimage.sobel": (ndimage.sobel, float, "Documented: a derivative along one axis"),
    "skimage block_reduce(2)": (
        lambda x: measure.block_reduce(x, 2, np.max),
        float,
        "Documented: odd sizes are padded",
    ),
    "skimage skeletonize": (morphology.skeletonize, bool, "Not documented: which pixel goes first"),
    "skimage peak_local_max": (peaks, float, "Not documented: which of two tied peaks stays"),
    "cv2.GaussianBlur(3)": (lambda x: cv2.GaussianBlur(x, (3, 3), 0), np.uint8, ""),
    "cv2 opening by 2x2": (lambda x: cv2.morphologyEx(x, cv2.MORPH_OPEN, SQUARE), np.uint8, EVEN),
    "cv2.dilate by a 5x5 ellipse": (lambda x: cv2.dilate(x, ELLIPSE), np.uint8, "Not documented: it is not round"),
    "cv2.pyrDown": (cv2.pyrDown, np.uint8, "Documented: every other row and column goes"),
    "cv2.Canny(50, 100)": (lambda x: cv2.Canny(x, 50, 100), np.uint8, "Not documented: which of two tied edges stays"),
}
SYMMETRIES = {"Flip": sc.Flip(), "Turn": sc.Rot90(), "Transpose": sc.Transpose()}

results = {
    name: [sc.search(f, sc.Equivariance(g), dtype=dtype, max_examples=500) for g in SYMMETRIES.values()]
    for name, (f, dtype, _) in FILTERS.items()
}

# %%
# The last three pictures of a row show its simplest witness: the image, the output that the symmetry predicts for the
# moved image, and the output that the filter gives.

HEADINGS = ["", *SYMMETRIES, "Witness", "Expected", "Actual", "Why"]
figure, table = plt.subplots(
    len(FILTERS), len(HEADINGS), figsize=(12, 10), width_ratios=[2.4, 1, 1, 1, 1.2, 1.2, 1.2, 4], layout="constrained"
)
for cell, heading in zip(table[0], HEADINGS, strict=True):
    cell.set_title(heading, fontsize="medium", fontweight="bold", loc="left" if heading == "Why" else "center")
for cell in table.flat:
    cell.set_axis_off()
for row, (name, verdicts) in zip(table, results.items(), strict=True):
    row[0].text(0, 0.5, name, va="center")
    row[-1].text(0, 0.5, FILTERS[name][2], va="center")
    witnesses = [result.counterexample for result in verdicts if result.verdict == "refuted"]
    found = min(witnesses, key=lambda w: (np.count_nonzero(w.image), w.image.size), default=None)
    for cell, result in zip(row[1:4], verdicts, strict=True):
        colour = "#b2182b" if result.verdict == "refuted" else "0.45"
        weight = "bold" if found and result.counterexample is found else "normal"
        cell.text(0.5, 0.5, result.verdict, ha="center", va="center", color=colour, fontweight=weight)
    if found:
        pictures = [array.astype(float) for array in (found.image, found.expected_output, found.moved_output)]
        for cell, picture in zip(row[4:7], pictures, strict=True):
            top = np.abs(picture).max() or 1
            cell.pcolormesh(picture[::-1], cmap="RdBu", vmin=-2 * top, vmax=2 * top, edgecolors="0.6", linewidth=0.5)
            rows, columns = picture.shape
            cell.set(aspect="equal", xlim=(-0.1, max(columns, 3) + 0.1), ylim=(-0.1, rows + 0.1))
            for (i, j), value in np.ndenumerate(picture[::-1]):
                cell.text(j + 0.5, i + 0.5, f"{value:.3g}", ha="center", va="center", fontsize="small")
figure.suptitle("Equivariance of common filters; the witness drawn belongs to the verdict in bold")
plt.show()

# %%
# A witness often explains itself. Dilating one pixel draws OpenCV's ellipse, which is a pixel wide at the top and three
# pixels high at the side, so that no quarter turn maps it onto itself.

figure, ax = plt.subplots(figsize=(3.4, 3.4), layout="constrained")
ax.pcolormesh(cv2.dilate(np.pad(np.ones((1, 1), np.uint8), 3), ELLIPSE), cmap="Blues", vmax=1.3, edgecolors="0.8")
ax.set(title="OpenCV's 5x5 ellipse", aspect="equal", xticks=[], yticks=[])
plt.show()
