"""
Why a rotation-equivariant network holds at 33 pixels and fails at 32
=====================================================================

Every filter of this network comes in four orientations, as e2cnn builds them. Its second convolution has a stride of
2, and whether a quarter turn maps the sampled pixels onto themselves depends on the image's size.
"""

import warnings

import matplotlib.pyplot as plt
import numpy as np
import torch
from e2cnn import gspaces, nn
from skimage import data, transform

import symconv as sc

# sphinx_gallery_thumbnail_panel = "The stride's grid at 32"

torch.manual_seed(0)
space = gspaces.Rot2dOnR2(4)
scalar, regular = nn.FieldType(space, [space.trivial_repr]), nn.FieldType(space, 4 * [space.regular_repr])
with warnings.catch_warnings(action="ignore"):  # e2cnn indexes in a way that PyTorch has deprecated
    layers = nn.SequentialModule(
        nn.R2Conv(scalar, regular, 5, padding=2),
        nn.ReLU(regular),
        nn.R2Conv(regular, regular, 3, padding=1, stride=2),
        nn.ReLU(regular),
        nn.GroupPooling(regular),
    )
    model = layers.eval().export()

for side in (33, 32):
    print(sc.check(model, sc.Equivariance(sc.C4), (1, 1, side, side)), end="\n\n")

# %%
# At 33 the sampled columns 0, 2, ..., 32 touch both edges. At 32 they miss the last one, so after a turn the layer
# samples the other half of the pixels. The first panels show a corner of both grids.

figure, rows = plt.subplots(2, 3, figsize=(9.5, 6), layout="constrained")
for (grid, plain, gap), side in zip(rows, (33, 32), strict=True):
    image = torch.tensor(transform.resize(data.camera(), (side, side)), dtype=torch.float32)[None, None]
    with torch.no_grad():
        output, turned = model(image)[0, 0], model(image.rot90(1, (2, 3)))[0, 0]
    sampled = np.zeros((side, side), bool)
    sampled[::2, ::2] = True
    grid.scatter(*np.nonzero(sampled)[::-1], s=14, label="sampled")
    grid.scatter(*np.nonzero(np.rot90(sampled))[::-1], s=90, color="none", edgecolor="C1", label="sampled, then turned")
    grid.set(title=f"The stride's grid at {side}", aspect="equal", xlim=(21, 33), ylim=(33, 21))
    grid.locator_params(integer=True, nbins=6)
    plain.imshow(output, cmap="gray")
    plain.set(title="Output, first channel", xticks=[], yticks=[])
    error = (turned - output.rot90()).abs() / output.max()
    shown = gap.imshow(error, cmap="magma", vmin=0, vmax=0.5)
    gap.set(title=f"Turn error, up to {error.max():.0%}", xticks=[], yticks=[])
figure.colorbar(shown, ax=rows[:, 2], label="share of the largest output", extend="max", shrink=0.7)
figure.legend(*grid.get_legend_handles_labels(), loc="outside lower left", ncols=2, frameon=False)
plt.show()
