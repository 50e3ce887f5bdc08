"""Strides, receptive fields and boundaries, by integer arithmetic along each axis."""
