"""The commands and their options."""

import re
from argparse import SUPPRESS, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from typing import NoReturn

import symconv
from symconv.cli import commands, values

_EXAMPLES = """\
examples:
  symconv audit model.onnx -o audit.html
  symconv analyze symconv.zoo:unet --shape 572,572
  symconv check model.onnx --equivariance shift:0,4 --interior
  symconv check codec.onnx --causal --sample-rate 24000
  symconv measure model.onnx photos/ --invariance shift:0,1 --at-most 0.01
  symconv tiles my_module:build --shape 1,3,4096,4096 --tile 256,256
  symconv run model.onnx scan.tif labels.zarr --memory 2GB
"""
_SYMMETRIES = """\
symmetries:
  shift, roll        every shift of the frame, or every roll on the torus
  shift:0,4          that one, with an offset for each of the last axes
  flip, flip:AXIS    a flip of the last spatial axis, or of AXIS
  rot90, rot90:K     one quarter turn, or K
  transpose          a swap of the last two spatial axes
  rotate:DEGREES     a turn by any angle; it can be measured or refuted, but not proved
  c4, d4, o, oh      all turns of a square, with its flips, and so for a cube
"""
_VERDICTS = "\nexit status:\n  0 proved, 1 refuted, 2 error, 3 unknown\n"
_MEASURED = "\nexit status:\n  0 measured, 1 above --at-most, 2 error\n"


class _Parser(ArgumentParser):
    """Tells a mistake in one line, as every other error is told."""

    def error(self, message: str) -> NoReturn:
        self.exit(commands.ERROR, f"symconv: error: {message}. See '{self.prog} --help'.\n")


def parse(argv: Sequence[str]) -> Namespace:
    """The options in ``argv``, and the ``command`` to call with them. Exits after ``--help`` or a mistake."""
    # A leading space keeps argparse from taking a value such as -1,1 for an option.
    return _build_parser().parse_args([f" {word}" if re.match(r"-[\d.]", word) else word for word in argv])


def _build_parser() -> ArgumentParser:
    parser = _Parser(
        prog="symconv",
        description="Prove what a convolutional model does under shifts, turns and flips, that it is\n"
        "causal, or that it equals another; or find an input that shows otherwise.",
        epilog=_EXAMPLES,
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"symconv {symconv.__version__}")
    subparsers = parser.add_subparsers(
        title="commands", metavar="{audit,analyze,check,measure,tiles,run}", required=True
    )

    def add(command: Callable[[Namespace], object], summary: str, epilog: str | None = None) -> ArgumentParser:
        subparser = subparsers.add_parser(
            command.__name__,
            help=summary,
            description=summary,
            epilog=epilog,
            formatter_class=RawDescriptionHelpFormatter,
            argument_default=SUPPRESS,  # an option that is not given stays out of the call, so its default stands once
        )
        subparser.set_defaults(command=command)
        _add_model(subparser)
        return subparser

    audit = add(commands.audit, "ask whatever fits the model, and write one page about it; start here")
    analyze = add(commands.analyze, "find the stride, period, receptive field and spoiled border")
    check = add(commands.check, "prove a claim, or find a counterexample", _SYMMETRIES + _VERDICTS)
    measure = add(commands.measure, "measure how far a model is from a claim on your images", _SYMMETRIES + _MEASURED)
    tiles = add(commands.tiles, "plan tiles or a sweep whose output equals that of one whole call")
    run = add(commands.run, "run a model on a large file, exactly and within a budget of memory")
    for subparser in (audit, analyze, check, measure, tiles):
        _add_shape(subparser)
    for subparser in (audit, analyze, check, measure, tiles, run):
        # To a claim, --axes gives those that its symmetry acts on.
        names = ["--spatial-axes"] if subparser in (check, measure) else ["--axes", "--spatial-axes"]
        subparser.add_argument(*names, dest="axes", type=values.numbers, help="exactly the axes that hold positions")
        subparser.add_argument("--ndim", type=int, help="the number of spatial axes, if the model does not tell")
    for subparser in (audit, check, measure):
        subparser.add_argument("--seed", type=values.seed, default=0, help="of searches, and of a new model's weights")
    for subparser in (audit, analyze):
        subparser.add_argument("--sample-rate", type=values.per_axis, metavar="HZ", help="to give milliseconds too")
    _add_values(analyze.add_argument_group("a function that cannot be traced, and is measured").add_argument)
    _add_auditing(audit)
    _add_claim(check)
    _add_search(check)
    _add_claim(measure)
    _add_measuring(measure)
    tiles.add_argument("--tile", type=values.per_axis, help="the core of a tile in input pixels: 256 or 256,256")
    tiles.add_argument("--memory", help="plan a sweep within this much, such as 500MB; by default 1GB")
    _add_files(run)
    return parser


def _add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="an ONNX file, or module:name or file.py:name, where the name is a model, a function of an array or a "
        "tensor, or a function without arguments that builds one",
    )
    parser.add_argument(
        "--inputs",
        type=values.named_input,
        action="append",
        metavar="NAME=VALUE",
        help="an input that is held still: a Python literal or a .npy file; give it once for each",
    )
    parser.add_argument(
        "--output", type=values.output_key, help="one of several outputs, by position or name; by default all"
    )
    parser.add_argument("--json", action="store_true", default=False, help="print JSON, with the library's field names")


def _add_shape(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--shape",
        type=values.named_shape,
        action="append",
        help="one input, exactly as the model takes it: 1,3,224,224 or 1x3x224x224; to analyze and check, a side may "
        "be open, as in 1,3,?,? or 1,3,32n+1,32n+1; for inputs that move together, give it once for each: "
        "--shape left=1,3,64,64 --shape right=1,3,64,64",
    )


def _add_files(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="INPUT", type=values.path, help="a .npy, .tif, .png, .zarr or .wav file")
    parser.add_argument("target", metavar="OUTPUT", type=values.path, help="the file to write, of any of those kinds")
    add = parser.add_argument_group("the run").add_argument
    add("--memory", help="the most to use beyond the model and the files, such as 500MB; by default 1GB")
    add("--layout", help="the input's axes, such as yxc, czyx or nyx, if neither the file nor the model tells")
    add("--scale", type=values.factor, help="multiply the input's values by this, such as 1/255")
    add("--output-scale", type=values.factor, metavar="SCALE", help="multiply the output's values by this")
    add("--dtype", help="the type to store the output in; integers are rounded and clipped")
    add("--sample-rate", type=int, metavar="HZ", help="of a WAV output; by default the input's over the stride")
    add("--scratch", metavar="FOLDER", help="where to keep maps between passes; by default the system's")
    add("--overwrite", action="store_true", help="replace OUTPUT if it exists")


def _add_auditing(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the audit").add_argument
    add("-o", "--page", type=values.path, default="audit.html", metavar="FILE", help="by default audit.html")
    add("--images", nargs="+", type=values.path, metavar="PATH", help="files or folders on which to measure each claim")
    add("--bounds", type=values.numbers, metavar="LOW,HIGH", help="the range of the pixels")
    add("--max-seconds", type=float, metavar="SECONDS", help="to search for each claim; by default 1.5")
    _add_image_options(parser)


def _add_measuring(parser: ArgumentParser) -> None:
    parser.add_argument("images", metavar="IMAGES", nargs="+", type=values.path, help="files, or folders of them")
    _add_image_options(parser)
    add = parser.add_argument_group("the measurement").add_argument
    add("--at-most", type=float, metavar="ERROR", help="exit with status 1 if the error is above this, such as 0.01")
    add("--layers", action="store_true", help="also tell what each layer adds")
    add("--plot", type=values.path, metavar="FILE", help="save the plots, as in found.png")


def _add_image_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the images; --shape is the frame that is cut from the middle of each").add_argument
    add("--resize", type=int, metavar="SIDE", help="first resize each picture so that its shorter side is this long")
    add("--scale", type=values.factor, help="multiply the values by this; by default a picture's then reach up to 1")
    add("--mean", type=values.numbers, help="then subtract this, or one for each channel: 0.485,0.456,0.406")
    add("--std", type=values.numbers, help="then divide by this, or by one for each channel: 0.229,0.224,0.225")
    add("--dtype", help="the type to give the model, such as uint8; by default its own, or float32 for a function")


def _add_claim(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("the claim")
    either = group.add_mutually_exclusive_group(required=True)
    either.add_argument("--equivariance", type=values.symmetry, metavar="SYMMETRY", help="claim f(g x) = g f(x)")
    either.add_argument("--invariance", type=values.symmetry, metavar="SYMMETRY", help="claim f(g x) = f(x)")
    either.add_argument("--causal", action="store_true", help="claim that no output reads past its own frame")
    either.add_argument("--agrees", metavar="OTHER", help="claim f(x) = other(x), for a model named as MODEL is")
    group.add_argument(
        "--axes",
        "--axis",
        dest="moved_axes",
        metavar="AXES",
        type=values.numbers,
        help="the axes that the symmetry acts on, or the axis of time, if not the last",
    )
    group.add_argument("--interior", action="store_true", help="compare only outputs that the boundary leaves alone")
    group.add_argument("--margin", type=int, help="compare only outputs at least this far from the edge")
    group.add_argument(
        "--channels", choices=["any", "vector"], help="let the output's channels be permuted, or turn as a vector"
    )
    group.add_argument("--input-channels", choices=["vector"], help="turn the input's channels as a vector")
    group.add_argument("--stride", type=values.per_axis, help="a function's input pixels per output pixel")
    group.add_argument("--latency", type=int, metavar="SAMPLES", help="how far ahead a causal model may read")
    group.add_argument("--sample-rate", type=float, metavar="HZ", help="to state a latency in milliseconds too")


def _add_values(add: Callable[..., object]) -> None:
    add("--dtype", help="the type of the pixels, such as uint8")
    add("--bounds", type=values.numbers, metavar="LOW,HIGH", help="the range of the pixels")


def _add_search(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("the search for a counterexample")
    _add_values(group.add_argument)
    group.add_argument("--max-examples", type=int, metavar="N", help="give up after this many examples")
    group.add_argument("--max-seconds", type=float, metavar="SECONDS", help="give up after this long")
