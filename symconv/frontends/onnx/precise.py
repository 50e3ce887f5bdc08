"""Runs a float64 copy of a program under onnx.reference, since ONNX Runtime has no float64 convolution."""

import math
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from onnx.reference.ops import op_resize

from symconv.frontends.onnx.operators.resizing import meant_scale
from symconv.frontends.onnx.program import Program, all_nodes
from symconv.frontends.onnx.runtime import Session, bare_model, inner_tensors

_MOST_WORK = 2**21  # input values times nodes; the reference pools run one Python step for each output
_MOST_WEIGHTS = 2**25
_AGREEMENT = 2**10  # in units of the session's rounding, relative to the largest value

# Other reference operators may compute in float32 inside, whatever they are given.
STAYS_IN_FLOAT64 = frozenset(
    """Abs Add And ArgMax ArgMin AveragePool BatchNormalization Cast CastLike Ceil Clip Concat Constant ConstantOfShape
    Conv ConvTranspose Cos DepthToSpace Div Dropout Elu Equal Erf Exp Expand Flatten Floor Gather Gelu Gemm
    GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual HardSigmoid HardSwish Identity If InstanceNormalization
    LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax MatMul Max MaxPool Mean Min Mish Mod Mul Neg Not Or Pad
    Pow PRelu Range Reciprocal ReduceL1 ReduceMax ReduceMean ReduceMin ReduceSum ReduceSumSquare Relu Reshape Resize
    Round Selu Shape Sigmoid Sign Sin Size Slice Softmax Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Tanh
    Tile Transpose Unsqueeze Where""".split()  # noqa: SIM905
)


class Erf(OpRun):
    """The reference's own rounds to float32."""

    op_domain = ""

    def _run(self, x: np.ndarray) -> tuple[np.ndarray]:
        return (np.vectorize(math.erf, otypes=[float])(x),)


class LayerNormalization(OpRun):
    """The reference's own rounds to float32."""

    op_domain = ""

    def _run(
        self, x: np.ndarray, scale: np.ndarray, bias: np.ndarray | float = 0, *, axis: int, epsilon: float, **_: int
    ) -> tuple[np.ndarray]:
        axes = tuple(range(axis % x.ndim, x.ndim))
        return ((x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon) * scale + bias,)


class Resize(op_resize.Resize):
    """The reference's own computes its weights from float32 settings, which makes them lopsided."""

    op_domain = ""

    def _run(self, x: np.ndarray, roi: Any, scales: Any = None, sizes: Any = None, **settings: Any) -> Any:
        scales = None if scales is None or not scales.size else np.array([float(meant_scale(s)) for s in scales])
        settings["cubic_coeff_a"] = float(settings["cubic_coeff_a"])
        return super()._run(x, roi, scales, sizes, **settings)


class PreciseSession:
    """Refines what ``session`` computes, where that is affordable and the two agree; else returns it as it is."""

    def __init__(self, program: Program, session: Session) -> None:
        self._program, self._session = program, session
        self._possible = (
            session.precision != np.float64
            and sum(math.prod(constant.shape) for constant in program.constants.values()) <= _MOST_WEIGHTS
            and all(not node.domain and node.op_type in STAYS_IN_FLOAT64 for node in all_nodes(program.nodes))
        )
        self._evaluator: ReferenceEvaluator | None = None

    def __call__(self, image: np.ndarray) -> np.ndarray:
        rough = self._session(image)
        if not self._possible or image.size * len(self._program.nodes) > _MOST_WORK or rough.dtype.kind != "f":
            return rough
        try:
            fine = self._in_float64(image)
        except Exception:  # the reference lacks some versions and settings of operators
            return rough
        # ONNX Runtime is the judge of what the file means; the copy only adds digits.
        allowed = min(_AGREEMENT * np.finfo(rough.dtype).eps, 2**-6) * np.abs(fine).max(initial=0)
        agree = fine.dtype == np.float64 and fine.shape == rough.shape and (np.abs(fine - rough) <= allowed).all()
        return fine if agree else rough

    def _in_float64(self, image: np.ndarray) -> np.ndarray:
        if self._evaluator is None:
            self._evaluator = _float64_evaluator(self._program)
        feed = image.astype(float if self._program.dtype.kind == "f" else self._program.dtype)
        with np.errstate(all="ignore"):
            return self._evaluator.run(None, {self._program.input.name: feed})[0]


def _float64_evaluator(program: Program) -> ReferenceEvaluator:
    model = bare_model(program, _widened(np.empty(0, program.dtype)).dtype)
    for name, constant in program.constants.items():
        model.graph.initializer.append(numpy_helper.from_array(_widened(constant.load()), name))
    for tensor in inner_tensors(model.graph.node):
        tensor.CopyFrom(numpy_helper.from_array(_widened(numpy_helper.to_array(tensor)), tensor.name))
    for node in all_nodes(model.graph.node):
        for attribute in node.attribute:
            if attribute.name == "to" and "FLOAT" in TensorProto.DataType.Name(attribute.i):
                attribute.i = TensorProto.DOUBLE
    return ReferenceEvaluator(model, new_ops=[Erf, LayerNormalization, Resize])


def _widened(array: np.ndarray) -> np.ndarray:
    return array.astype(float) if array.dtype.kind == "f" else array
