"""The ways in which a run at open sizes ends early."""


class Stop(BaseException):
    """Ends a run. It is no ``Exception``, so that neither a model nor a front end takes it for a failure of its own."""


class Unfollowed(Stop):
    """What happens next depends on the size in a way that cannot be followed. The text is a clause that says how."""

    layer: str | None = None  # its name, as results give it


class LeftOut(Stop):
    """The run's example is among the sizes that a proof leaves out."""
