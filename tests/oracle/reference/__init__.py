"""Brute force with NumPy alone. Nothing in this folder imports symconv."""
