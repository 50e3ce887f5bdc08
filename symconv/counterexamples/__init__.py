"""Looks for an input on which a claim fails, by running the model.

Take a box filter of even size, and the claim that it commutes with a flip. The search paints an image, runs the filter
on it and on its mirror image, and compares the second output with the mirror image of the first. They differ. Running
it again on slightly changed images shows that rounding is not the cause. It then crops the image and blanks pixels for
as long as the outputs still differ, and ends with one pixel in a 1x2 image.

``generate``
    draws *trials*. A trial is a *scene* (the array that both inputs are made of), values for any unknown weights, and
    the experiment to run on them.
``judge``
    runs a trial. A *harness* holds the model, and an *experiment* is one of the claim's relations at one input shape.
    A trial whose outputs differ by more than rounding is a *finding*.
``shrink``
    makes a finding simple.
``witness``
    writes it up as a ``Counterexample``.

``search`` goes through these four within a ``budget``. ``ordinary`` makes the one trial that follows a proof.
"""
