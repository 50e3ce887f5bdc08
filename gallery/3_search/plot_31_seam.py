"""
A fault that only wide images show
==================================

A pipeline smooths its input in strips of 48 columns, and forgets their overlap. Would a test notice? Not one on a
32x32 image. The search tries many sizes, and then crops the witness to the narrowest image that fails.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage

import symconv as sc

# sphinx_gallery_thumbnail_panel = "difference"


def in_strips(x):
    return np.hstack([ndimage.uniform_filter(x[:, at : at + 48], 3) for at in range(0, x.shape[1], 48)])


image = np.random.default_rng(0).random((32, 32))
print("The hand-written test passes:", np.allclose(in_strips(np.fliplr(image)), np.fliplr(in_strips(image))))

result = sc.search(in_strips, sc.Equivariance(sc.Flip()))
print(result)

# %%
# The witness is one column wider than a strip. Its one pixel lies next to the seam in one of the two images, and
# the blur does not cross the seam.

result.counterexample.plot()
plt.show()

# %%
# For a bug report, the same witness needs only NumPy.

print(result.counterexample.snippet())
