"""Runs a float64 copy of a program under onnx.reference, since ONNX Runtime has no float64 convolution."""

import math

import numpy as np
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator

from symconv.errors import SymconvError
from symconv.frontends.onnx.float64_operators import STAND_INS
from symconv.frontends.onnx.nodes import all_nodes, inner_tensors, reads
from symconv.frontends.onnx.program import Program
from symconv.frontends.onnx.runtime import Session, bare_model
from symconv.frontends.onnx.signature import Arrays

_MOST_WORK = 2**21  # input values times nodes; the reference is about a hundred times slower than ONNX Runtime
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
    Tile Transpose Unsqueeze Where DequantizeLinear QuantizeLinear Einsum GatherElements GatherND ScatterElements
    ScatterND""".split()  # noqa: SIM905
)
_STEPS = frozenset(
    "ArgMax ArgMin Ceil Equal Floor Greater GreaterOrEqual Less LessOrEqual Mod QuantizeLinear Round Sign".split()  # noqa: SIM905
)


class PreciseSession:
    """Refines what ``session`` computes, where that is affordable and the two agree; else returns it as it is.

    If they differ and the model has steps, rounding has probably tipped a value over one. Such an input is refused,
    since the gap that it makes is of any size.
    """

    def __init__(self, program: Program, session: Session) -> None:
        self._program, self._session, self._has_steps = program, session, _has_steps(program)
        self._possible = (
            session.precision != np.float64
            and sum(math.prod(constant.shape) for constant in program.constants.values()) <= _MOST_WEIGHTS
            and all(not node.domain and node.op_type in STAYS_IN_FLOAT64 for node in all_nodes(program.nodes))
        )
        self._evaluator: ReferenceEvaluator | None = None

    def __call__(self, image: np.ndarray) -> Arrays:
        rough = self._session(image)
        if not self._possible or image.size * len(self._program.nodes) > _MOST_WORK:
            return rough
        try:
            fine = self._in_float64(image)
        except Exception:  # the reference lacks some versions and settings of operators
            return rough
        return {name: self._refined(rough[name], result) for name, result in zip(rough, fine, strict=True)}

    def _refined(self, rough: np.ndarray, fine: np.ndarray) -> np.ndarray:
        if fine.shape != rough.shape or fine.dtype != _widened(rough).dtype:
            return rough
        # ONNX Runtime is the judge of what the file means; the copy only adds digits.
        share = min(_AGREEMENT * np.finfo(rough.dtype).eps, 2**-9) if rough.dtype.kind == "f" else 0
        if np.allclose(fine, rough, 0, share * np.abs(fine[np.isfinite(fine)]).max(initial=0), equal_nan=True):
            return fine
        if self._has_steps:
            raise SymconvError("for this input, its output depends on which way float32 rounds. Use another input.")
        return rough

    def _in_float64(self, image: np.ndarray) -> list[np.ndarray]:
        if self._evaluator is None:
            self._evaluator = _float64_evaluator(self._program)
        with np.errstate(all="ignore"):
            feed = self._program.signature.unpack(image, _wide_dtypes(self._program))
            return self._evaluator.run(None, feed)


def _wide_dtypes(program: Program) -> dict[str, np.dtype]:
    return {name: _widened(np.empty(0, dtype)).dtype for name, dtype in program.signature.dtypes.items()}


def _float64_evaluator(program: Program) -> ReferenceEvaluator:
    model = bare_model(program, _wide_dtypes(program))
    for name, constant in program.constants.items():
        model.graph.initializer.append(numpy_helper.from_array(_widened(constant.load()), name))
    for tensor in inner_tensors(model.graph.node):
        tensor.CopyFrom(numpy_helper.from_array(_widened(numpy_helper.to_array(tensor)), tensor.name))
    for node in all_nodes(model.graph.node):
        for attribute in node.attribute:
            if attribute.name == "to" and _is_float(attribute.i):
                attribute.i = TensorProto.DOUBLE
    return ReferenceEvaluator(model, new_ops=STAND_INS)


def _widened(array: np.ndarray) -> np.ndarray:
    return array.astype(float) if array.dtype.kind == "f" else array


def _has_steps(program: Program) -> bool:
    """Whether an operator whose result jumps is applied to the image's values, and not only to sizes."""
    from_values = set(program.signature.dtypes)
    for node in program.nodes:
        if node.op_type not in ("Shape", "Size") and from_values.intersection(reads(node)):
            to_whole = any(entry.name == "to" and not _is_float(entry.i) for entry in node.attribute)
            if node.op_type in _STEPS or to_whole:
                return True
            from_values.update(node.output)
    return False


def _is_float(element_type: int) -> bool:
    return element_type in (TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE)
