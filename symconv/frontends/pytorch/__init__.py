"""PyTorch modules as models. This package imports torch, so it is loaded only once the user has given a module.

A module is traced by calling it once on a tensor that has a shape but no numbers. Whatever Python does on the way, the
arithmetic ends in ATen operators at PyTorch's dispatcher, where the tracer takes it over::

    F.relu(conv(x) + bias.exp())

    aten.conv2d(stand-in, weight)    a rule lowers it to T.convolution    -> a stand-in
    aten.exp(bias)                   no stand-in, so PyTorch computes it  -> a constant
    aten.add(stand-in, constant)     a rule lowers it to T.elementwise    -> a stand-in
    aten.relu(stand-in)              likewise; without a rule it would be split into its parts, or be opaque

- A *stand-in* (``standins``) is a tensor that depends on the input. Its *contents* hold its traced value, and carry
  a write in place to the other views of the same memory (``overlap``).
- A *constant* (``constants``) is any real tensor. It is *learned* unless the call made it without reading a weight.
- A *rule* (``rules``) lowers one operator to :mod:`symconv.frontends.tensors`. Its *dtype policy* gives the dtype of
  the result, and ``strides`` follows the order in memory, so that a call which PyTorch would reject is noticed.
- The *tracer* (``tracer``) picks among these for each operator (``operators``), and names the running layer
  (``origins``). The ``fence`` stops it where numbers leave PyTorch by another way than an operator.
- A *loan* (``borrowing``) lends the user's own module for one trace or one run, and then undoes what the call changed.
"""

from symconv.frontends.pytorch.model import TorchModel

__all__ = ["TorchModel"]
