"""TRANSITIONAL"""

from symconv.graph.functions import Definition


def Function(name, compute, scales=False):  # noqa: ANN001, ANN201
    return Definition(name, compute, None, None, scales=scales)
