"""Text, LaTeX, plots and progress bars, made from plain records."""

from symconv.reports import tiles  # noqa: F401
from symconv.reports.plots import tiles as tile_plots  # noqa: F401
