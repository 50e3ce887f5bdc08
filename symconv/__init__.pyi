# The names that symconv exports. Type checkers read this file, and so does __init__.py.

from . import strategies as strategies
from . import theorems as theorems
from . import zoo as zoo
from .analysis import analyze
from .auditing.record import Audit
from .auditing.verb import audit
from .claims.agrees import Agrees
from .claims.causal import Causal
from .claims.groups import C4, D4, Group, O, Oh
from .claims.properties import Equivariance, Invariance
from .claims.symmetries import Flip, Roll, Rot90, Rotate, Shift, Transpose, Turn
from .counterexamples.witness.counterexample import Counterexample
from .errors import SymconvError
from .formulas import expression, residual
from .geometry.mirror_sizes import MirrorSizes
from .geometry.record import Geometries, Geometry
from .layers.activations import Abs, LeakyReLU, Pointwise, ReLU, Sigmoid, Tanh
from .layers.base import Layer
from .layers.convolutions import Conv, ConvTranspose, LocallyConnected
from .layers.formula import Formula
from .layers.group_convolutions import GroupConv, GroupPool, LiftConv, symmetric_kernel
from .layers.pools import AvgPool, GlobalPool, MaxPool, Upsample
from .layers.structure import AddCoords, Identity, Parallel, Sequential
from .measuring.record import MeasuredLayer, Measurement
from .measuring.verb import measure
from .proofs.proof import Proof
from .proofs.steps import Step
from .results import Repair, Result
from .sizes.sets import Sizes
from .streams.opening import stream
from .streams.record import Stream
from .theory.floor import LossFloor, loss_floor
from .theory.parameters import parameter_count
from .tiling.plan import Tile, TilePlan
from .tiling.planning import plan_tiles
from .verbs import assert_holds, check, prove, search

__version__: str
__all__ = [
    "C4",
    "D4",
    "Abs",
    "AddCoords",
    "Agrees",
    "Audit",
    "AvgPool",
    "Causal",
    "Conv",
    "ConvTranspose",
    "Counterexample",
    "Equivariance",
    "Flip",
    "Formula",
    "Geometries",
    "Geometry",
    "GlobalPool",
    "Group",
    "GroupConv",
    "GroupPool",
    "Identity",
    "Invariance",
    "Layer",
    "LeakyReLU",
    "LiftConv",
    "LocallyConnected",
    "LossFloor",
    "MaxPool",
    "MeasuredLayer",
    "Measurement",
    "MirrorSizes",
    "O",
    "Oh",
    "Parallel",
    "Pointwise",
    "Proof",
    "ReLU",
    "Repair",
    "Result",
    "Roll",
    "Rot90",
    "Rotate",
    "Sequential",
    "Shift",
    "Sigmoid",
    "Sizes",
    "Step",
    "Stream",
    "SymconvError",
    "Tanh",
    "Tile",
    "TilePlan",
    "Transpose",
    "Turn",
    "Upsample",
    "analyze",
    "assert_holds",
    "audit",
    "check",
    "expression",
    "loss_floor",
    "measure",
    "parameter_count",
    "plan_tiles",
    "prove",
    "residual",
    "search",
    "stream",
    "symmetric_kernel",
]  # fmt: skip
