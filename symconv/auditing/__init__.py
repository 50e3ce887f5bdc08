"""Asks of a model whatever fits it, for someone who does not yet know what to ask.

Take a padded U-Net. Its geometry says: an image comes out, the period is 8, and an output reads 96 pixels. So it is
worth asking whether the output follows a shift by 1, and by 8; the latter at a size that has an interior, and once more
right up to the border. A classifier would be asked about invariance instead, and a codec about causality.

``shapes`` picks an input if none was given. An ``Outline`` (``outlines``) is what the geometry tells of the kind of
model, and ``inquiries`` makes the questions from it. ``verb`` puts each to the ordinary verbs, so an audit knows
nothing that they do not, and keeps whatever fails as part of the answer. ``record`` is the result.
"""
