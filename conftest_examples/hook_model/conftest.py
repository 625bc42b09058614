"""Supply the model. This one is a script, so the example runs with no server."""

import pytest


class Scripted:
    def complete(self, request):
        # A real client would send request.messages, and heed request.max_tokens.
        return "```python\ndef rectangle(width, height):\n    return width * height\n```"


@pytest.hookimpl(optionalhook=True)
def pytest_closeloop_model():
    return Scripted()
