"""The oracle for layers with a direction: scans, masked attention and short-time spectra among convolutions.

Their reach has no end, so the reference's lists of taps cannot hold them. Here PyTorch itself is the reference: it is
run on moved inputs, and its gradients tell what each output reads. ``drawing`` makes the models, ``judging`` compares.
"""
