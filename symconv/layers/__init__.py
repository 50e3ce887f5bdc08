"""symconv's own layers. Each is an immutable record with one small lowering to the primitives."""
