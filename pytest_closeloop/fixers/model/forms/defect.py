"""Defines the error that refuses a whole reply, so that no part of it is dropped in silence."""

CUT_OFF = "The reply was cut off before its code was complete."


class Defect(Exception):
    """An edit in the reply cannot be read. The message tells the model why."""
