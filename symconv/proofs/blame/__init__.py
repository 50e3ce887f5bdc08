"""Says why a claim was not proved, and which layers are at fault. Nothing here is trusted.

A :class:`~failure.Failure` holds the derivation that did not hold. ``rounding`` forgives filters that differ only in
their last bits, ``suspects`` finds the layers after which the claim stays lost, ``offences`` keeps those that would
break it if all the others were mended, and ``causes`` puts each fault in a user's words.

That tells where a proof stops. Once the claim is refuted, ``convictions`` asks more: it clears the layers in
``stretches`` that keep the symmetry as a whole, and adds the offenders under the other elements of a group. A stretch
lies between two ``cuts``; it is judged by ``trials`` if the model is small, and else by a proof.

The other kinds of relation have a ``Failure`` of their own: ``leaks`` for causality, and ``seams`` for agreement.
"""
