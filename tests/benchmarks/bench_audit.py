"""A whole audit from a shell, imports and page included, and the measured geometry of a function."""

import subprocess
import sys
import tempfile
from pathlib import Path

from scipy import ndimage

import symconv as sc
from tests.benchmarks.timing import Row, best_time


def audit(*arguments):
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "audit.html")
        command = [sys.executable, "-m", "symconv", "audit", *arguments, "-o", page]
        seconds = best_time(lambda: subprocess.run(command, check=True, capture_output=True), repeats=1)
        assert "Not run" not in page.read_text(encoding="utf-8")
    return seconds


def run():
    yield Row("symconv audit, ResNet-50 at 224x224", audit("torchvision.models:resnet50"), most=30)
    yield Row("symconv audit, zoo.padded_unet at 64x64", audit("symconv.zoo:padded_unet", "--shape", "64,64"))
    seconds = best_time(lambda: sc.analyze(lambda x: ndimage.median_filter(x, (3, 7)), (32, 32)))
    yield Row("analyze, SciPy's 3x7 median at 32x32, by probing", seconds)
