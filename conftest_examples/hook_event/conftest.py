"""Follow events: tell somebody when the loop is stuck or done."""

import pytest


@pytest.hookimpl(optionalhook=True)
def pytest_closeloop_event(event):
    from pytest_closeloop import events  # Here, so that the plugin stays optional.

    match event:
        case events.Escalated(to=None):
            print(f"notify: {event.tests[0]} needs a person")
        case events.Stopped():
            print(f"notify: {event.outcome}")
