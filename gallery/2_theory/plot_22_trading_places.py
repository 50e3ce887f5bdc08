"""
Can image and kernel trade places?
==================================

Yes: sliding the kernel over the image gives the same sums as sliding the image over the kernel, on complex numbers too.
:doc:`/theory/what_convolution_is` has the derivation.
"""

import matplotlib.pyplot as plt
import numpy as np

import symconv as sc

# sphinx_gallery_thumbnail_panel = "|I * K|"

rng = np.random.default_rng(0)
image, kernel = (rng.integers(-2, 3, (*shape, 2)) @ [1, 1j] for shape in [(6, 6), (3, 3)])
one_way = sc.Conv(weights=kernel, flip=True, padding="full")(image)
other_way = sc.Conv(weights=image, flip=True, padding="full")(kernel)
print("The responses are equal:", np.array_equal(one_way, other_way))

panels = {
    "Image |I|": image,
    "Kernel |K|": kernel,
    "|I * K|: the kernel slides": one_way,
    "|K * I|: the image slides": other_way,
}
figure, axes = plt.subplots(1, 4, figsize=(9, 3.4), width_ratios=(6, 3, 8, 8), layout="constrained")
for axis, (title, values) in zip(axes, panels.items(), strict=True):
    axis.imshow(np.abs(values))
    axis.set(title=title, xticks=[], yticks=[])
plt.show()
