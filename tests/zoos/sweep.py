"""Analyses the catalogues' models, and writes docs/reference/coverage.rst with its tables.

``python -m tests.zoos.sweep`` does so for all; with the names of some, such as ``timm timed``, it keeps the others.
``--only`` and the names of some models keeps the other rows of those zoos too.
"""

import argparse
import csv
import re
import warnings
from contextlib import suppress
from importlib.metadata import version
from itertools import groupby
from pathlib import Path

import sympy as sp
from tqdm import tqdm

import symconv as sc
from symconv.frontends.pytorch import TorchModel
from symconv.frontends.pytorch.rules import REWRITES, RULES
from symconv.frontends.recognition import as_model
from symconv.frontends.usage import Usage
from symconv.geometry.features import feature_graph
from tests.zoos.catalogue import ZOOS, built
from tests.zoos.timed import TIMED

PAGE = Path(__file__).parents[2] / "docs/reference/coverage.rst"
TABLES = PAGE.with_suffix("")
INTRODUCTION = """\
Coverage of model zoos
======================

What :func:`~symconv.analyze` gives for published architectures, with PyTorch {torch}. ``python -m tests.zoos.sweep``
writes this page, and needs the ``zoos`` extra. ``pytest tests/zoos`` checks by brute force every model of audio and
video, a model of each of torchvision's convolutional families, and some of the others.

Audio and video
---------------

From transformers {transformers} and diffusers {diffusers}, with random weights and their default kernels and strides.
Most have fewer channels, and some fewer blocks, as their names say. The first rows are written in ``tests/zoos``.

The numbers count the input's samples or frames, with time as the only axis of positions. A latency of 0 means causal.
A dash stands for no bound: a recurrent layer has a latency but no receptive field, and a global norm has neither.

{timed}
Images
------

The numbers are for the last axis of the input. A dash stands for no period, as with a position embedding, or for an
unbounded receptive field. A classifier's pool counts among its global layers, and its numbers describe the last map.

"Every size", where a table has it, tells whether that map is proved to follow a shift by the period, in the interior,
at every size that the model takes (see :doc:`../howto/every_size`). A dash stands for no period or no interior.
A model that resizes its map to the input's size has a period only where that size is a multiple of it.
"""
OPERATORS = """\
Operators
---------

:download:`These ATen operators <coverage/operators.txt>` have lowerings, with their in-place variants. So do the
operators that PyTorch composes of them, and those that it marks as pointwise on floats.
"""
SCOPES = {
    "torchvision": "Every classification and segmentation model, and the convolutional video models.",
    "timm": "One model from each of the package's families.",
    "monai": "Networks for medical images and volumes.",
    "e2cnn": "A small steerable network, both as it is trained and after ``export()``.",
}


def write(name, header, rows):
    path = TABLES / f"{name}.csv"
    path.unlink(missing_ok=True)
    if rows:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([header, *rows])


def table(name):
    return f".. csv-table::\n   :file: {TABLES.name}/{name}.csv\n   :header-rows: 1\n"


def read(name):
    """The cells of each model in a table."""
    path = TABLES / f"{name}.csv"
    rows = csv.reader(path.read_text(encoding="utf-8").splitlines()[1:]) if path.exists() else ()
    return {model.strip("`"): tuple(cells) for models, *cells in rows for model in models.split(", ")}


class Trunk(TorchModel):
    """A model up to its last feature map."""

    def trace_all(self, shape):
        return {name: feature_graph(graph) for name, graph in super().trace_all(shape).items()}


def every_size(model, shape, geometry):
    """Whether the trunk is proved to follow a shift by its period, in the interior, at every size that it takes."""
    if None in (*geometry.period, *geometry.receptive_field):
        return "–"
    pools_to_a_grid = type(model).__module__ in ("torchvision.models.vgg", "torchvision.models.alexnet")
    trunk = Trunk(model.features if pools_to_a_grid else model, Usage(moved_axes=None))
    claim = sc.Equivariance(sc.Shift(*geometry.period), interior=True)
    sides = sp.symbols(f"n:{len(geometry.period)}", integer=True, positive=True)
    multiples = [period * side for period, side in zip(geometry.period, sides, strict=True)]
    for form, answer in ((sides, "proved"), (multiples, f"at multiples of {geometry.period[-1]}")):
        with suppress(sc.SymconvError):
            if sc.prove(trunk, claim, (*shape[:2], *form)).verdict == "proved":
                return answer
    return "no"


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


def sweep_zoo(zoo, only):
    known = {name: (True, cells) for name, cells in read(zoo).items()}
    known |= {name: (False, cells) for name, cells in read(f"{zoo}_opaque").items()}
    results = []
    for entry in tqdm(list(ZOOS[zoo]()), zoo):
        is_lowered, cells = known[entry.name] if only and entry.name not in only else survey(entry)
        results.append((entry.name, is_lowered, tuple(map(str, cells))))

    def rows(wanted):
        """Neighbours with the same answer share a row."""
        kept = [(f"``{name}``", cells) for name, is_lowered, cells in results if is_lowered == wanted]
        return [(", ".join(name for name, _ in run), *cells) for cells, run in groupby(kept, key=lambda row: row[1])]

    write(zoo, ("Model", "Input", "Stride", "Period", "Receptive field", "Global layers", "Every size"), rows(True))
    write(f"{zoo}_opaque", ("No geometry", "Reason"), rows(False))


def sweep_timed():
    rows = []
    for entry in tqdm([entry for entries in TIMED.values() for entry in entries()], "timed"):
        geometry = sc.analyze(entry.built(), entry.shape, axes=(entry.axis,))
        figures = [
            "–" if (n := getattr(geometry, name)[0]) is None else f"{'≤ ' * (name in geometry.upper_bounds)}{n}"
            for name in ("stride", "receptive_field", "latency")
        ]
        rows.append((entry.name, entry.shape[entry.axis], *figures, len(geometry.global_layers)))
    write("timed", ("Model", "Length", "Stride", "Receptive field", "Latency", "Global layers"), rows)


def section(zoo, is_swept):
    title = f"{zoo} {version(zoo)}" if is_swept else re.search(rf"^{zoo} \S+$", PAGE.read_text("utf-8"), re.M)[0]
    lowered, opaque = len(read(zoo)), len(read(f"{zoo}_opaque"))
    summary = f"{SCOPES[zoo]} {lowered} of {lowered + opaque} give a geometry.\n"
    return [f"{title}\n{'~' * len(title)}\n", summary, *map(table, [zoo, f"{zoo}_opaque"] if opaque else [zoo])]


def write_operators():
    names = {name.partition(".")[0] for name, rule in RULES.items() if rule} | set(REWRITES)
    lines = (f"{name}\n" for name in sorted(names, key=lambda name: (name.strip("_"), name)))
    (TABLES / "operators.txt").write_text("".join(lines), encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["timed", *ZOOS])
    parser.add_argument("--only", nargs="+", default=[], metavar="MODEL")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.tables:
        sweep_timed() if name == "timed" else sweep_zoo(name, options.only)
    write_operators()
    versions = {name: version(name).partition("+")[0] for name in TIMED}
    sections = [part for zoo in ZOOS for part in section(zoo, zoo in options.tables and not options.only)]
    text = "\n".join([INTRODUCTION.format(timed=table("timed"), **versions), *sections, OPERATORS])
    PAGE.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
