import inspect

from .settings import merged


def call(plugin, defaults, given):
    """Passes a plugin those settings that it asks for."""
    settings = merged(defaults, given)
    wanted = inspect.getargspec(plugin).args
    return plugin(**{name: settings[name] for name in wanted})
