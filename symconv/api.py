"""The names that ``symconv`` exports."""

from symconv.claims.groups import C4, D4, Group, O, Oh
from symconv.claims.properties import Equivariance, Invariance
from symconv.claims.symmetries import Flip, Roll, Rot90, Rotate, Shift, Transpose, Turn
from symconv.errors import SymconvError
from symconv.geometry.analysis import analyze
from symconv.geometry.mirror_sizes import MirrorSizes
from symconv.geometry.record import Geometry
from symconv.layers.activations import Abs, LeakyReLU, Pointwise, ReLU, Sigmoid, Tanh
from symconv.layers.base import Layer
from symconv.layers.convolutions import Conv, ConvTranspose, LocallyConnected
from symconv.layers.formula import Formula
from symconv.layers.group_convolutions import GroupConv, GroupPool, LiftConv, symmetric_kernel
from symconv.layers.pools import AvgPool, GlobalPool, MaxPool, Upsample
from symconv.layers.structure import AddCoords, Identity, Parallel, Sequential
from symconv.tiling.plan import Tile, TilePlan
from symconv.tiling.planning import plan_tiles
from symconv.theory.floor import LossFloor, loss_floor
from symconv.theory.parameters import parameter_count

__all__ = [
    "C4", "D4", "Abs", "AddCoords", "AvgPool", "Conv", "ConvTranspose", "Equivariance", "Flip", "Formula",
    "GlobalPool", "Group", "GroupConv", "GroupPool", "Identity", "Invariance", "Layer", "LeakyReLU", "LiftConv",
    "LocallyConnected", "MaxPool", "O", "Oh", "Parallel", "Pointwise", "ReLU", "Roll", "Rot90", "Rotate",
    "Sequential", "Shift", "Sigmoid", "SymconvError", "Tanh", "Transpose", "Turn", "Upsample", "symmetric_kernel",
    "Geometry", "MirrorSizes", "Tile", "TilePlan", "analyze", "plan_tiles",
    "LossFloor", "loss_floor", "parameter_count",
]  # fmt: skip
