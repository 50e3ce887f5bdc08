"""The Sphinx site. Without the ``zoos`` extra it needs no network, and leaves the scripts on real networks unrun."""

import csv
import sys
from importlib.util import find_spec
from pathlib import Path
from textwrap import indent

from sphinx.util.docutils import SphinxDirective

import symconv

sys.path.insert(0, str(Path(__file__).parent))  # for thumbnails.py

project = "symconv"
release = symconv.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.doctest",
    "sphinx.ext.mathjax",
    "sphinx.ext.napoleon",
    "sphinx-mathjax-offline",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
templates_path = ["_templates"]

html_theme = "furo"
html_title = "symconv"
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_show_copyright = False
html_show_sourcelink = False

autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_custom_sections = [("Attributes", "params_style")]  # lets several attributes share an entry
napoleon_use_param = False  # types are prose, which must not be linked to whatever has the same name
napoleon_use_rtype = False

doctest_global_setup = """
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import sympy as sp

import symconv as sc

torch, onnx = (find_spec(name) and import_module(name) for name in ("torch", "onnx"))
"""

has_zoos = all(map(find_spec, ["timm", "e2cnn", "transformers"]))
sphinx_gallery_conf = {
    "examples_dirs": "../gallery",
    "gallery_dirs": "gallery",
    "filename_pattern": r"plot_" if has_zoos else r"^(?!.*4_networks).*plot_",
    "within_subsection_order": "FileNameSortKey",
    "backreferences_dir": "reference/generated/examples",
    "doc_module": ("symconv",),
    "prefer_full_module": {r"symconv\.(strategies|theorems|zoo)\..*"},
    "download_all_examples": False,
    "remove_config_comments": True,
    "min_reported_time": float("inf"),
    "write_computation_times": False,
    "image_scrapers": ("thumbnails.scrape",),
    "thumbnail_size": (520, 420),
    "image_srcset": ["2x"],
    "capture_repr": (),
}


class Typeset(SphinxDirective):
    """``.. typeset:: EXPRESSION`` verifies the proof or theorem that it gives, and shows its ``latex()``."""

    required_arguments = 1
    final_argument_whitespace = True

    def run(self):
        derivation = eval(self.arguments[0], {"sc": symconv})
        derivation.verify()
        return self.parse_text_to_nodes(f".. math::\n\n{indent(derivation.latex(), '   ')}")


class Timings(SphinxDirective):
    """``.. timings::`` shows the rows of ``speed.csv`` whose work starts with one of its lines."""

    has_content = True
    opening = (".. role:: remark", "", ".. list-table::", "   :header-rows: 1", "   :widths: 50 10 22 10 8")

    def run(self):
        path = Path(__file__).with_name("speed.csv")
        self.env.note_dependency(str(path))
        with path.open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        table = [["Work", "symconv", "Beside", "Its time", "Ratio"]]
        for start in self.content:
            if not (chosen := [row for row in rows if row["Work"].startswith(start)]):
                raise self.error(f"No benchmark starts with {start!r}.")
            for row in chosen:
                work = f"{row['Work']} :remark:`{row['Note']}`" if row["Note"] else row["Work"]
                table.append([work, *(row[column] for column in table[0][1:])])
        items = [f"   {' ' if n else '*'} - {cell}" for line in table for n, cell in enumerate(line)]
        return self.parse_text_to_nodes("\n".join([*self.opening, "", *items]))


def setup(app):
    app.add_directive("timings", Timings)
    app.add_directive("typeset", Typeset)
