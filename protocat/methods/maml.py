"""MAML (Finn et al., 2017): learn a start from which a few steps on the supports succeed."""

from protocat.methods.inner_loop import AdaptedHead


class MAML(AdaptedHead):
    """The outer loss is the cross-entropy of the adapted head. First order, as in the release."""
