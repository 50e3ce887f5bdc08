"""Runs each section of the page on other frameworks as it stands, in a process of its own: Keras has one back end."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
_, *_PARTS = re.split(r"\n(.+)\n-{3,}\n", (ROOT / "docs/howto/other_frameworks.rst").read_text(encoding="utf-8"))
SECTIONS = dict(zip(_PARTS[::2], _PARTS[1::2], strict=True))
NEEDS = {
    "Keras 3": ["keras", "torch"],
    "TensorFlow": ["tensorflow", "tf2onnx", "onnxruntime"],
    "JAX": ["flax", "jax2onnx", "onnxruntime"],
    "One part of an ONNX file": ["onnx"],
}


@pytest.mark.parametrize("title", SECTIONS)
def test_the_examples_print_what_the_page_shows(title, tmp_path):
    if missing := [name for name in NEEDS[title] if not find_spec(name)]:
        pytest.skip(f"needs {', '.join(missing)}")
    assert ">>> " in SECTIONS[title]
    (tmp_path / "section.txt").write_text(SECTIONS[title], encoding="utf-8")
    environment = os.environ | {"KERAS_HOME": str(tmp_path)}
    command = [sys.executable, "-m", "doctest", tmp_path / "section.txt"]
    run = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
