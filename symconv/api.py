"""The names that ``symconv`` exports."""

from symconv.analysis import analyze
from symconv.auditing.record import Audit
from symconv.auditing.verb import audit
from symconv.claims.agrees import Agrees
from symconv.claims.causal import Causal
from symconv.claims.groups import C4, D4, Group, O, Oh
from symconv.claims.properties import Equivariance, Invariance
from symconv.claims.symmetries import Flip, Roll, Rot90, Rotate, Shift, Transpose, Turn
from symconv.counterexamples.witness.counterexample import Counterexample
from symconv.errors import SymconvError
from symconv.geometry.mirror_sizes import MirrorSizes
from symconv.geometry.record import Geometries, Geometry
from symconv.layers.activations import Abs, LeakyReLU, Pointwise, ReLU, Sigmoid, Tanh
from symconv.layers.base import Layer
from symconv.layers.convolutions import Conv, ConvTranspose, LocallyConnected
from symconv.layers.formula import Formula
from symconv.layers.group_convolutions import GroupConv, GroupPool, LiftConv, symmetric_kernel
from symconv.layers.pools import AvgPool, GlobalPool, MaxPool, Upsample
from symconv.layers.structure import AddCoords, Identity, Parallel, Sequential
from symconv.measuring.record import MeasuredLayer, Measurement
from symconv.measuring.verb import measure
from symconv.proofs.proof import Proof
from symconv.proofs.steps import Step
from symconv.results import Repair, Result
from symconv.sizes.sets import Sizes
from symconv.streams.opening import stream
from symconv.streams.record import Stream
from symconv.theory.floor import LossFloor, loss_floor
from symconv.theory.parameters import parameter_count
from symconv.tiling.plan import Tile, TilePlan
from symconv.tiling.planning import plan_tiles
from symconv.verbs import assert_holds, check, expression, prove, residual, search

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
