import shlex
import sys
from typing import NamedTuple

import pytest

from symconv.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def symconv(capfd, tmp_path, monkeypatch):
    """Runs a command line in an empty folder, with `source` saved there as mine.py."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(line, source=None):
        if source is not None:
            (tmp_path / "mine.py").write_text(f"import symconv as sc\n{source}\n", encoding="utf-8")
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        sys.modules.pop("mine", None)
        return Run(status, *capfd.readouterr())

    return run
