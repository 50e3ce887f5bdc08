"""What only a process of its own shows."""

import os
import subprocess
import sys

SYMCONV = [sys.executable, "-m", "symconv"]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "symconv", "check", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "--equivariance" in run.stdout and "argparse" in imported
    assert not imported & {"numpy", "sympy", "hypothesis"}


def test_a_reader_that_stops_early_is_no_error():
    command = [*SYMCONV, "tiles", "symconv.zoo:padded_unet", "--shape", "1024,1024", "--tile", "16", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.read(1) == b"{"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_request_to_stop_cleans_up(tmp_path):
    source = "import signal\ntry: signal.raise_signal(signal.SIGTERM)\nfinally: print('cleaned up')"
    (tmp_path / "stops.py").write_text(source, encoding="utf-8")
    run = subprocess.run([*SYMCONV, "analyze", f"{tmp_path}/stops.py:net"], capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr) == (130, "cleaned up\n")


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path):
    source = "import symconv, sympy\nnet = symconv.Formula(lambda X, i: sympy.Symbol('α') * i * X[i])"
    (tmp_path / "greek.py").write_text(source, encoding="utf-8")
    command = [*SYMCONV, "check", f"{tmp_path}/greek.py:net", "--equivariance", "shift:1"]
    run = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}, check=False)
    assert run.returncode == 1 and rb"\u03b1" in run.stdout
