"""How long a new process takes to get going."""

import subprocess
import sys
from functools import partial

from tests.benchmarks.timing import Row, best_time

FIRST_PROOF = "import symconv as sc; sc.prove(sc.Conv((3, 3)), sc.Equivariance(sc.Shift(1, 0)))"
UNET = ["symconv.zoo:unet", "--shape", "572,572"]
A_FIFTH_SLOWER = 1 / 1.2


def python(*arguments):
    return best_time(partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True))


def run():
    sympy = python("-c", "import sympy")
    for work, arguments, floor in [
        ("import symconv", ["-c", "import symconv"], A_FIFTH_SLOWER),
        ("symconv --help", ["-m", "symconv", "--help"], A_FIFTH_SLOWER),
        ("import symconv and prove a first claim", ["-c", FIRST_PROOF], None),
        ("symconv analyze, the U-Net at 572x572", ["-m", "symconv", "analyze", *UNET], None),
        (
            "symconv check, the U-Net and a shift by 16",
            ["-m", "symconv", "check", *UNET, "--equivariance", "shift:0,16"],
            None,
        ),
        ("symconv tiles, the U-Net in 25 tiles", ["-m", "symconv", "tiles", *UNET, "--tile", "80"], None),
    ]:
        yield Row(work, python(*arguments), "import sympy", sympy, floor)
