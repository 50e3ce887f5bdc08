"""``symconv measure``, on image files."""

import sys
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from symconv.arguments import array_shape
from symconv.claims.properties import Property
from symconv.cli.images import ImageFiles, Preparation
from symconv.errors import SymconvError, import_extra
from symconv.frontends.usage import Usage
from symconv.measuring.record import Measurement
from symconv.measuring.verb import measure

_ABOVE_THE_LIMIT = 1


class Report(NamedTuple):
    """A measurement that prints with its table of layers, if that was asked for."""

    found: Measurement
    with_layers: bool

    def to_dict(self) -> dict[str, Any]:
        return self.found.to_dict()

    def __str__(self) -> str:
        return f"{self.found}\n\n{self.found.table()}" if self.with_layers else str(self.found)


def run(model: object, claim: Property, usage: dict[str, Any], options: Namespace) -> tuple[Report, int]:
    """The measurement and the exit status. ``usage`` holds the keywords that every verb takes, and the shape."""
    if isinstance(shape := usage.pop("shape", None), Mapping):
        raise SymconvError("each file is one input, so --shape takes no name here; call sc.measure for several.")
    limit, picture = getattr(options, "at_most", None), getattr(options, "plot", None)
    if limit is not None and not limit >= 0:
        raise SymconvError(f"--at-most {limit} will not do; give the largest error that passes, such as 0.01.")
    if picture is not None and not picture.parent.is_dir():
        raise SymconvError(f"there is no folder {picture.parent} for --plot; check its path.")
    shape = None if shape is None else array_shape(shape)
    files = ImageFiles(options.images, model, shape, Usage.of(usage), Preparation.of(options))
    report = Report(measure(model, claim, files, shape, **usage), "layers" in options)
    if report.with_layers:
        report.found.layer_table()
    if picture is not None:
        _save_plot(report.found, picture)
    if limit is None or report.found.error <= limit:
        return report, 0
    print(f"symconv: the error, {report.found.error:.6g}, is above --at-most {limit:g}.", file=sys.stderr)
    return report, _ABOVE_THE_LIMIT


def _save_plot(found: Measurement, path: Path) -> None:
    pyplot = import_extra("matplotlib.pyplot", "plot")
    pyplot.switch_backend("agg")
    figure = found.plot()[0].figure
    try:
        figure.savefig(path, dpi=150)
    except (OSError, ValueError) as error:
        raise SymconvError(f"cannot write --plot {path}: {error}") from error
    finally:
        pyplot.close(figure)
