"""``symconv run``: a model on the array in one file, within a budget of memory, into another file.

A file and a model seldom order their axes alike. Each order is written as a *layout*, a letter for each axis: "n" for
the batch, "c" for channels and "s" for positions. A colour PNG is "ssc", and most networks take "ncss"::

    photo.png (ssc) ─► Arranged ─► plan_tiles(...).run ─► Arranged ─► a hidden folder ─► out.png
                       as ncss, scaled                    as ssc, rounded

- ``formats`` opens and makes each kind of file, lazily where its library can.
- ``layouts`` finds the one way to read the array that the model accepts, or asks.
- ``arranged`` shows a file's array in the model's layout, piece by piece, so nothing is copied whole.
- ``job`` puts these together, and gives the output its name only once it is complete.
"""
