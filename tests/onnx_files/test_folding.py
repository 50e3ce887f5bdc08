"""Arithmetic on sizes, which is done in NumPy, gives what ONNX Runtime does."""

import numpy as np
import onnx
import pytest
from onnx import helper

from symconv.frontends.onnx.calls import NodeCall
from symconv.frontends.onnx.constants import TypedConstant
from symconv.frontends.onnx.folding import _SIZE_ARITHMETIC, fold
from symconv.frontends.onnx.runtime import run_node

A, B, REAL = np.array([7, -7, 7, -7, 0]), np.array([2, 2, -2, -2, 3]), np.float32([2.5, -2.5, 0.3, 7, -0.9])
TABLE = np.arange(6).reshape(1, 2, 3)
CASES = [
    *((op, inputs, {}) for op in ("Add", "Sub", "Mul", "Div", "Equal") for inputs in ([A, B], [REAL, REAL[::-1]])),
    *(("Mod", [A, B], {"fmod": fmod}) for fmod in (0, 1)),
    *((op, [REAL], {}) for op in ("Neg", "Sqrt", "Floor", "Ceil")),
    *(("Cast", [REAL], {"to": to}) for to in (onnx.TensorProto.INT64, onnx.TensorProto.BOOL)),
    ("Where", [A > 0, A, B], {}),
    ("Concat", [TABLE, TABLE], {"axis": -1}),
    ("Gather", [TABLE, -1], {"axis": 2}),
    ("Gather", [A, 1], {}),
    ("Reshape", [TABLE, [0, -1, 2]], {}),
    ("Slice", [TABLE, [-1, 0], [-(2**63), 1], [2, 1], [-1, 1]], {}),
    ("Slice", [A, [3], [1]], {}),
    ("Squeeze", [TABLE], {}),
    ("Squeeze", [TABLE, [-3]], {}),
    ("Transpose", [TABLE], {}),
    ("Transpose", [TABLE], {"perm": [1, 0, 2]}),
    ("Unsqueeze", [A, [-1, 0]], {}),
]


@pytest.mark.parametrize(("op_type", "inputs", "attributes"), CASES)
def test_arithmetic_on_sizes(op_type, inputs, attributes):
    arrays = {f"input {number}": np.asarray(value) for number, value in enumerate(inputs)}
    node = helper.make_node(op_type, arrays, ["output"], **attributes)
    constants = [TypedConstant.known(array) for array in arrays.values()]
    (found,) = fold(NodeCall(node, 20, constants, [constant.dtype for constant in constants]))
    np.testing.assert_array_equal(found.load(), run_node(node, 20, arrays)[0], strict=True)


def test_no_operator_is_left_untested():
    assert {case[0] for case in CASES} == set(_SIZE_ARITHMETIC)
