"""A crash of the product fails the test that met it, whatever that test asserts."""

import pytest

from support.shop import GIVE_UP

BREAK = """\
import os, {module}
def broken(*_, **__): {action}
{module}.{name} = broken
"""
CRASHES = {
    "around the session": ("pytest_closeloop.integration.after_run", "repair", "1 / 0"),
    "without a word": ("pytest_closeloop.integration.after_run", "repair", "os._exit(1)"),
    "in the verifier": ("pytest_closeloop.verify.verifier", "Verifier.__init__", "1 / 0"),
    "as an OSError": ("pytest_closeloop.verify.verifier", "Verifier.__init__", "open('absent')"),
}


@pytest.mark.parametrize(("module", "name", "action"), CRASHES.values(), ids=CRASHES)
def test_crash_of_the_loop_is_noticed(shop, module, name, action):
    shop.write({"conftest.py": BREAK.format(module=module, name=name, action=action)})
    with pytest.raises(AssertionError, match=r"crashed|no report|ended in an error"):
        shop.loop([GIVE_UP])


def test_traceback_of_a_command_is_noticed(project):
    with pytest.raises(AssertionError, match="crashed"):
        project.run(project.python, "-c", "from pytest_closeloop import patches; patches.digest(0)")
