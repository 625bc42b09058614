"""A reply that cannot be read whole is refused, so that no part of it is dropped in silence."""

CUT_OFF = "The reply was cut off before its code was complete."


class Defect(Exception):
    """The message is for the model."""
