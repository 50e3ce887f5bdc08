import subprocess
import sys
from pathlib import Path

import pytest

import symconv as sc


@pytest.mark.parametrize("module", [sc, sc.strategies, sc.theorems, sc.zoo], ids=lambda module: module.__name__)
def test_every_public_name_is_in_the_reference(module):
    listed = (Path(__file__).parents[1] / "docs/reference/api.rst").read_text(encoding="utf-8").split()
    assert not set(module.__all__) - set(listed)


def test_no_extra_is_imported_before_it_is_used():
    code = "import sys; from symconv import *; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "sympy" in imported
    assert not set(imported) & {"torch", "onnx", "onnxruntime", "matplotlib", "dask", "scipy", "hypothesis"}


def test_a_name_loads_only_what_it_needs_and_still_prints():
    code = "import sys, symconv as sc; print(sc.plan_tiles(sc.Conv(weights=[1, 2]), (9,), tile=4), *sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "Halo" in printed
    assert not {"symconv.counterexamples", "symconv.measuring", "symconv.theory"} & set(printed.split())
