"""Text, LaTeX, plots and files, made from records that know nothing of them.

Each module registers its forms with :mod:`symconv.display`, which calls :func:`load_for` before it asks for one.
"""

from importlib import import_module

#: For each module or package that defines records, their reports.
_REPORTS = {
    "auditing": ("audit", "audit_page"),
    "counterexamples": ("counterexample", "counterexample_files", "snippets", "plots.counterexample"),
    "geometry": ("geometry", "plots.geometry"),
    "measuring": ("measurement", "plots.measurement"),
    "proofs": ("proofs",),
    "results": ("results",),
    "streams": ("streams",),
    "theory": ("theory",),
    "tiling": ("tiles", "plots.tiles"),
}


def load_for(kind: type) -> None:
    """Import the reports of one kind of record. Those of the others would import all of symconv."""
    for base in kind.__mro__:
        library, _, rest = base.__module__.partition(".")
        for name in _REPORTS.get(rest.partition(".")[0], ()) if library == "symconv" else ():
            import_module(f"{__name__}.{name}")
