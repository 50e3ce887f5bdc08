"""The gallery's image scraper. A row of panels is illegible at a thumbnail's size, so it redraws one of them alone.

A script names that panel by the start of its title, or else gets its first::

    # sphinx_gallery_thumbnail_panel = "Gap between"
"""

from pathlib import Path

import matplotlib.pyplot as plt
from sphinx_gallery.scrapers import matplotlib_scraper

INCHES = (3.2, 2.5)


def scrape(block, block_vars, gallery_conf):
    panels = [ax for number in plt.get_fignums() for ax in plt.figure(number).axes]
    markup = matplotlib_scraper(block, block_vars, gallery_conf)
    settings = block_vars["file_conf"]
    chosen = [ax for ax in panels if ax.get_title().startswith(settings.get("thumbnail_panel", ""))]
    if chosen and "thumbnail_path" not in settings:
        script = Path(block_vars["target_file"])
        settings["thumbnail_path"] = str(script.parent / "images" / f"{script.stem}_panel.png")
        _save_alone(chosen[0], settings["thumbnail_path"])
    return markup


def _save_alone(panel, path):
    figure = panel.figure
    for artist in figure.get_children():
        artist.set_visible(artist is panel)
    if legend := panel.get_legend():
        legend.set_visible(False)
    figure.set_layout_engine("none")
    figure.set_size_inches(INCHES)
    panel.set_position((0.1, 0.1, 0.8, 0.8))
    figure.savefig(path, dpi=200, bbox_inches="tight")
