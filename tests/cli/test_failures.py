"""Every error is one message on stderr and the status 2."""

import re

import pytest

UNET = "symconv.zoo:unet"


def assert_explained(run, message):
    assert (run.status, run.out) == (2, "")
    assert run.err.count("\n") == 1 and re.match(f"symconv: error: .*{message}", run.err), run.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", r"required.*symconv --help"),
        ("prove x", r"invalid choice: 'prove'"),
        (f"check {UNET}", r"--equivariance --invariance --causal --agrees is required.*symconv check --help"),
        (f"check {UNET} --equivariance flip --invariance flip", r"not allowed with"),
        (f"check {UNET} --equivariance mirror", r"'mirror' is not a symmetry; use one of shift, roll, flip"),
        (f"check {UNET} --equivariance c4:2", r"c4 takes none"),
        (f"check {UNET} --equivariance rotate", r"needs an angle"),
        (f"check {UNET} --equivariance shift:0.5,0", r"0.5.*whole number"),
        (f"check {UNET} --equivariance shift:1,1,1", r"acts on 3 axes"),
        (f"check {UNET} --invariance flip --interior", r"--interior.*use --equivariance"),
        (f"check {UNET} --equivariance flip --margin -1", r"--margin -1 is not allowed"),
        (f"analyze {UNET} --shape 572,,572", r"'572,,572' is not a list of numbers"),
        (f"analyze {UNET} --shape ''", r"'' is not a list of numbers"),
        (f"analyze {UNET} --shape -1,572", r"--shape -1,572.*at least 1"),
        (f"analyze {UNET} --shape 1,1,572,572", r"no batch axis"),
        (f"analyze {UNET} --shape 20,20", r"--shape 20x20 is too small"),
        (f"analyze {UNET} --shape a=8,8 --shape 8,8", r"has no name"),
        (f"analyze {UNET} --inputs gain", r"not a name and a value"),
        (f"analyze {UNET} --inputs gain=missing.npy", r"reading missing.npy failed"),
        (f"tiles {UNET}", r"leaving out --shape"),
        (f"tiles {UNET} --shape 572,572 --tile 0", r"--tile 0 is not allowed"),
        (f"tiles {UNET} --shape ?,2n+1", r"--shape \?,2n\+1 leaves a side open"),
        (f"tiles {UNET} --shape 572,572 --memory 1kB", r"The least that will do is --memory '[\d.]+.B'"),
        (f"check {UNET} --shape 572,572 --causal --axis 7", r"--axis 7 will not do"),
        (f"check {UNET} --equivariance flip --seed {2**64}", r"is not a seed"),
        ("analyze resnet18", r"'resnet18' is neither an ONNX file nor a module and a name"),
        ("analyze model.py", r"such as model.py:model"),
        ("analyze missing.onnx", r"missing.onnx"),
        ("analyze missing.py:net", r"no file missing.py"),
        ("analyze missing:net", r"No module named 'missing'$"),
        ("analyze symconv.zoo:Unet", r"no 'Unet'; did you mean 'unet'"),
        ("analyze 'symconv.zoo:unet(depth=n)'", r"literal arguments"),
        ("analyze 'symconv.zoo:unet(depth=0)'", r"depth=0 is not allowed"),
        ("check numpy:abs --equivariance flip --dtype flot", r"--dtype 'flot' is not allowed"),
        ("check numpy:abs --equivariance roll --interior", r"--interior needs.*--margin 2"),
        ("analyze math:pi", r"of type float"),
        ("tiles numpy:abs --shape 8,8", r"(?<=error: )\w+ is a plain function"),
    ],
)
def test_a_mistake_on_the_command_line(symconv, line, message):
    assert_explained(symconv(line), message)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def net(:", r"importing mine failed with SyntaxError.*mine.py, line 2"),
        ("import not_installed", r"No module named 'not_installed'.*mine.py, line 2"),
        ("raise ModuleNotFoundError(name='torch')", r"Install symconv's 'torch' extra"),
        ("raise SystemExit(0)", r"importing mine failed with SystemExit: 0"),
        ("def net(): return 1 / 0", r"building the model with mine:net failed with ZeroDivisionError.*line 2"),
        ("def net(): pass", r"of type NoneType"),
        ("class net:\n    def __init__(self, width): pass", r"missing 1 required positional argument: 'width'"),
        ("def net(x): return 1 / 0", r"ZeroDivisionError"),
        ("def net(x): raise ValueError('array([1], dtype=int8)')", r"array\(\[1\], dtype=int8\)"),
        ("def net(x): raise SystemExit(0)", r"SystemExit"),
    ],
)
def test_a_broken_module(symconv, source, message):
    assert_explained(symconv("check mine:net --equivariance flip", source), message)


def test_an_interrupt_is_no_verdict(symconv):
    assert symconv("analyze mine:net", "raise KeyboardInterrupt") == (130, "", "")
