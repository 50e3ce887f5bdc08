"""``symconv audit``: where the page goes, and what is printed beside it."""

import os
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

from symconv.auditing.record import Audit
from symconv.auditing.verb import audit
from symconv.cli.images import ImageFiles
from symconv.cli.values import Keywords
from symconv.errors import SymconvError
from symconv.reports.plots.embedding import missing_extra


class Written(NamedTuple):
    """An ``audit`` whose page is at ``path``."""

    audit: Audit
    path: Path

    def to_dict(self) -> dict[str, object]:
        return {**self.audit.to_dict(), "page": str(self.path)}

    def __str__(self) -> str:
        missing = missing_extra()
        wrote = f"Wrote {self.path}" + (f", without pictures: {missing}" if missing else ".")
        return f"{self.audit}\n\n{wrote}"


def run(model: object, usage: Keywords, given: Keywords, options: Namespace) -> Written:
    """``usage`` holds the keywords that every verb takes, and the shape; ``given`` those of an audit."""
    images = ImageFiles.of(options, model, usage) if "images" in options else None
    found = audit(model, images=images, name=options.model.strip(), **given, **usage)
    found.save(options.page)
    return Written(found, options.page)


def require_writable(options: Namespace) -> None:
    """Raise before the work starts if the page cannot go where it is to, or was given as the model's output."""
    path, output = options.page, getattr(options, "output", "")
    if str(output).lower().endswith(".html"):
        raise SymconvError(f"--output picks one of the model's outputs; name the page with -o {output}.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise SymconvError(f"{path.parent} is not a folder that can be written; make it, or choose another.")
    if path.exists() and not (path.is_file() and path.suffix.lower() in (".html", ".htm")):
        raise SymconvError(f"{path} exists and is no HTML file, so it is not replaced; choose another name with -o.")
