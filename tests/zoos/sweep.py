"""Analyses every model in the catalogue and writes docs/reference/coverage.rst: ``python -m tests.zoos.sweep``."""

import textwrap
from importlib.metadata import version
from itertools import groupby
from pathlib import Path

import torch
from tqdm import tqdm

import symconv as sc
from symconv.frontends.pytorch import TorchModel
from symconv.frontends.pytorch.rules import REWRITES, RULES
from symconv.frontends.recognition import as_model
from symconv.frontends.usage import Usage
from symconv.geometry.features import feature_graph
from tests.zoos.catalogue import ZOOS, built

PAGE = Path(__file__).parents[2] / "docs/reference/coverage.rst"
INTRODUCTION = """\
Coverage of model zoos
======================

What :func:`~symconv.analyze` gives for published architectures, with PyTorch {torch}. ``python -m tests.zoos.sweep``
writes this page, and needs the ``zoos`` extra. ``pytest tests/zoos`` checks a model of each of torchvision's
convolutional families, and some of the others, by brute force.

The numbers are for the last axis of the input. A dash stands for no period, as with a position embedding, or for an
unbounded receptive field. A classifier's pool counts among its global layers, and its numbers describe the last map.

"Every size" tells whether that map is proved to follow a shift by the period, in the interior, at every size that the
model takes (see :doc:`../howto/every_size`). A dash stands for a model that has no period or no interior.
"""
SCOPES = {
    "torchvision": "Every classification and segmentation model, and the convolutional video models.",
    "timm": "One model from each of the package's families.",
    "monai": "Networks for medical images and volumes.",
    "e2cnn": "A small steerable network, both as it is trained and after ``export()``.",
}


def table(header, rows):
    lines = [".. list-table::", "   :header-rows: 1", ""]
    for row in (header, *rows):
        lines += [f"   {' ' if column else '*'} - {cell}" for column, cell in enumerate(row)]
    return "\n".join(lines) + "\n"


class Trunk(TorchModel):
    """A model up to its last feature map."""

    def trace_all(self, shape):
        return {name: feature_graph(graph) for name, graph in super().trace_all(shape).items()}


def every_size(model, shape, geometry):
    """Whether the trunk is proved to follow a shift by its period, in the interior, at every size that it takes."""
    if None in (*geometry.period, *geometry.receptive_field):
        return "–"
    features = getattr(model, "features", None)  # VGG's head starts with a pool to 7x7, which still has a grid
    trunk = Trunk(features if isinstance(features, torch.nn.Sequential) else model, Usage(moved_axes=None))
    claim = sc.Equivariance(sc.Shift(*geometry.period), interior=True)
    try:
        result = sc.prove(trunk, claim, (*shape[:2], *[None] * len(geometry.period)))
    except sc.SymconvError:
        return "no"
    return "proved" if result.verdict == "proved" else "no"


def survey(entry):
    """The model's numbers, or its opaque layer with the reason."""
    model, shape = built(entry)
    wrapped = as_model(model)
    if (node := wrapped.graph(shape).opaque) is not None:
        return False, (f"``{node.origin.name or node.origin.kind}`` {node.op.reason}",)
    geometry = sc.analyze(wrapped, shape)
    numbers = (field[-1] for field in (geometry.stride, geometry.period, geometry.receptive_field))
    return True, (
        "x".join(map(str, shape[2:])),
        *("–" if n is None else n for n in numbers),
        len(geometry.global_layers),
        every_size(model, shape, geometry),
    )


def section(zoo):
    results = [(entry.name, *survey(entry)) for entry in tqdm(list(ZOOS[zoo]()), zoo)]

    def rows(wanted):
        """Neighbours with the same answer share a row."""
        kept = [(f"``{name}``", cells) for name, is_lowered, cells in results if is_lowered == wanted]
        return [(", ".join(name for name, _ in run), *cells) for cells, run in groupby(kept, key=lambda row: row[1])]

    title, count = f"{zoo} {version(zoo)}", sum(is_lowered for _, is_lowered, _ in results)
    parts = [
        f"{title}\n{'-' * len(title)}\n",
        f"{SCOPES[zoo]} {count} of {len(results)} give a geometry.\n",
        table(("Model", "Input", "Stride", "Period", "Receptive field", "Global layers", "Every size"), rows(True)),
    ]
    return parts + [table(("No geometry", "Reason"), rows(False))] * (count < len(results))


def operators():
    names = sorted(
        {name.partition(".")[0] for name, rule in RULES.items() if rule} | set(REWRITES), key=lambda n: n.strip("_")
    )
    text = (
        "These ATen operators have lowerings, with their in-place variants. So do the operators that PyTorch composes "
        "of them, and those that it marks as pointwise on floats: " + ", ".join(f"``{name}``" for name in names) + "."
    )
    return ["Operators\n---------\n", textwrap.fill(text, 120) + "\n"]


if __name__ == "__main__":
    sections = [part for zoo in ZOOS for part in section(zoo)]
    introduction = INTRODUCTION.format(torch=version("torch").partition("+")[0])
    PAGE.write_text("\n".join([introduction, *sections, *operators()]), encoding="utf-8")
