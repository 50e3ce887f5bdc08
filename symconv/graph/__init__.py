"""The few primitives that every model is lowered to, and what can be read off a graph of them."""
