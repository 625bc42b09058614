"""What a waiting child imports, so that its job starts sooner."""

from . import plugin, replay, screen, watch

__all__ = ["plugin", "replay", "screen", "watch"]
