"""
What a stride keeps
===================

Which shifts survive a stride? Those that it divides, and strides in a row multiply. This network pools by 2 and then
strides by 3 along its rows and by 2 along its columns, so its period is (6, 4).
"""

import matplotlib.pyplot as plt
import numpy as np
import sympy as sp

import symconv as sc

# sphinx_gallery_thumbnail_panel = "Measured"

net = sc.Sequential(sc.Conv((3, 3)), sc.ReLU(), sc.MaxPool((2, 2)), sc.Conv((3, 3), stride=(3, 2)))
print("period:", sc.analyze(net).period)

# %%
# Ask the prover about each shift. Beside its answers is a measurement with random weights: how far the output of the
# shifted image lies from the nearest whole shift of the plain output.

rng = np.random.default_rng(0)
trained = net.with_weights({name: rng.normal(size=(3, 3)) for name in ("0.weight", "3.weight")})
image = np.pad(rng.normal(size=(24, 24)), 30)
output = trained(image)

proved, gap = np.zeros((13, 13), bool), np.zeros((13, 13))
for rows, columns in np.ndindex(proved.shape):
    shift = sc.Shift(rows, columns)
    proved[rows, columns] = sc.prove(net, sc.Equivariance(shift)).verdict == "proved"
    moved = trained(shift(image))
    gap[rows, columns] = min(np.linalg.norm(moved - sc.Shift(*steps)(output)) for steps in np.ndindex(3, 4))

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.6), layout="constrained")
left.imshow(proved, cmap="gray_r")
figure.colorbar(right.imshow(gap / np.linalg.norm(output), cmap="gray"), label="relative error")
for panel, title in [(left, "Black: proved for all weights"), (right, "Measured with random weights")]:
    ticks = {"xticks": range(0, 13, 4), "yticks": range(0, 13, 6)}
    panel.set(title=title, xlabel="shift in columns", ylabel="shift in rows", **ticks)
plt.show()

# %%
# Any other shift is refuted, and the result names the layer that loses it. The pool lets a shift by 2 pass, as one
# pixel of its output, and the last layer does not. The orange frames mark two outputs that should be equal.

result = sc.check(net, sc.Equivariance(sc.Shift(0, 2)))
print(result)
result.counterexample.plot()
plt.show()

# %%
# The rule holds for every stride and every kernel size at once.

h, w, s = sp.symbols("h w s", integer=True, positive=True)
d, e = sp.symbols("d e", integer=True)
print(sc.prove(sc.Conv((h, w), stride=s), sc.Equivariance(sc.Shift(s * d, s * e))))
