"""
Hypothesis finds an image and a kernel
======================================

Does a global maximum make a padded convolution invariant to shifts? On the infinite grid it does. On a finite image
the search draws pixels and weights until the claim fails, and then shrinks both.
"""

import matplotlib.pyplot as plt

import symconv as sc

# sphinx_gallery_thumbnail_panel = "Kernel"

net = sc.Sequential(sc.Conv((3, 3), padding="same"), sc.ReLU(), sc.GlobalPool("max"))
claim = sc.Invariance(sc.Shift(0, 1))

print(sc.check(net, claim))

# %%
# The weights are unknowns, so a counterexample must bring a kernel of its own.

result = sc.check(net, claim, shape=(6, 6))
print(result)

# %%
# One pixel and one weight are enough. The kernel moves the pixel's response off the map for one of the two images,
# so the network can tell where the pixel is.

found = result.counterexample
features = found.model[0]
pictures = {
    "Kernel": found.weights["0.weight"],
    "Image": found.image,
    f"Its map: output {found.model(found.image):g}": features(found.image),
    "Shifted image": found.moved,
    f"Its map: output {found.model(found.moved):g}": features(found.moved),
}
figure, panels = plt.subplots(1, 5, figsize=(10, 2.4), layout="constrained")
for panel, (title, picture) in zip(panels, pictures.items(), strict=True):
    panel.imshow(picture, cmap="RdBu_r", vmin=-1, vmax=1)
    panel.set(title=title, xticks=range(picture.shape[1]), yticks=range(picture.shape[0]))
plt.show()
