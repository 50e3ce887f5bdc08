"""``symconv measure``, on image files."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

from symconv.claims.properties import Property
from symconv.cli.images import ImageFiles
from symconv.cli.values import Keywords
from symconv.errors import SymconvError, import_extra
from symconv.measuring.record import Measurement
from symconv.measuring.verb import measure

_ABOVE_THE_LIMIT = 1


class Report(NamedTuple):
    """A measurement that prints with its table of layers, if that was asked for."""

    found: Measurement
    with_layers: bool

    def to_dict(self) -> dict[str, object]:
        return self.found.to_dict()

    def __str__(self) -> str:
        return f"{self.found}\n\n{self.found.table()}" if self.with_layers else str(self.found)


def run(model: object, claim: Property, usage: Keywords, options: Namespace) -> tuple[Report, int]:
    """The measurement and the exit status. ``usage`` holds the keywords that every verb takes, and the shape."""
    limit, picture = getattr(options, "at_most", None), getattr(options, "plot", None)
    if limit is not None and not limit >= 0:
        raise SymconvError(f"--at-most {limit} will not do; give the largest error that passes, such as 0.01.")
    if picture is not None and not picture.parent.is_dir():
        raise SymconvError(f"there is no folder {picture.parent} for --plot; check its path.")
    files = ImageFiles.of(options, model, usage)
    if files.axes_before_channels and "ndim" not in usage:
        usage = {"axes": files.axes_before_channels} | usage  # or a function's colours would be flipped and shifted
    report = Report(measure(model, claim, files, **usage), "layers" in options)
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
