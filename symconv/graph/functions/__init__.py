"""What a ``Pointwise`` computes, as plain data that can be compared, hashed and pickled.

::

    leaky = Call(FUNCTIONS["leaky_relu"], (Slot.INPUT, 0.1))
    leaky.numpy(array)
    leaky.sympy(symbol)
    leaky.torch(torch, tensor)                   # the framework is an argument, so nothing here imports it
    leaky.onnx(op, value)                        # op("LeakyRelu", value, alpha=0.1) adds a node

- ``FUNCTIONS`` is the one table of functions of elements. Each :class:`Definition` in it is a name with four forms.
- A :class:`Call` says which of a definition's operands are inputs, parameters or numbers.
- An :class:`Expression`, a :class:`Ufunc` and an :class:`AtenOperator` hold a function that the table lacks.
- A :class:`Mix` is a function of all the channels of a pixel, such as a matrix product.
- A :class:`Cell` is what a ``Scan`` computes at each step.

In every form, truth values are the numbers 0 and 1. A form that does not exist raises :class:`MissingForm`.
"""

from symconv.graph.functions.base import Function, MissingForm, OnnxOp, Parity, SymbolicForm
from symconv.graph.functions.calls import Call, Elementwise, Folded, Slot
from symconv.graph.functions.cells import Accumulation, Cell, Recurrence, Recurrent, Running
from symconv.graph.functions.complex_parts import ComplexOf, PartOf
from symconv.graph.functions.foreign import AtenOperator, Expression, Ufunc
from symconv.graph.functions.mixes import Attention, Lookup, Matmul, Mix, RunningSum, Softmax, Winner
from symconv.graph.functions.table import FUNCTIONS, Definition

__all__ = [
    "FUNCTIONS", "Accumulation", "AtenOperator", "Attention", "Call", "Cell", "ComplexOf", "Definition", "Elementwise",
    "Expression", "Folded", "Function", "Lookup", "Matmul", "MissingForm", "Mix", "OnnxOp", "Parity", "PartOf",
    "Recurrence", "Recurrent", "Running", "RunningSum", "Slot", "Softmax", "SymbolicForm", "Ufunc", "Winner",
]  # fmt: skip
