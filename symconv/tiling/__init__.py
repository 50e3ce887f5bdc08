"""Running a model tile by tile, with the same output as on the whole image."""
