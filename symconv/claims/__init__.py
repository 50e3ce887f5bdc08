"""What users ask: symmetries, and the properties that a model may have under them."""
