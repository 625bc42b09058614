"""Challenge tests can do what ordinary tests do, and reach nothing real."""

import json
import socket
import sqlite3
import subprocess
from contextlib import closing

import pytest

from support.examiner import EXAMINER, challenged, endings, module
from support.judging import git, verify
from support.shop import CURED, GREEN, RIGHT
from support.standin import StandIn

pytestmark = pytest.mark.no_replay

PASSES, FAILS, NOT_RUN = ("passed", "passed"), ("failed", "failed"), ("not run", "not run")
CONFTEST = """\
import pytest, socket, sqlite3, os

@pytest.fixture(scope="session")
def prices(): return [3]

@pytest.fixture
def db(): return sqlite3.connect(os.environ["DATABASE"], isolation_level=None)

@pytest.fixture
def server(): return socket.create_connection(("127.0.0.1", int(os.environ["PORT"])))
"""
HEAD = """\
import asyncio, os, shutil, sqlite3, subprocess, threading, unittest
import pytest
import cart
from test_cart import total, test_empty
"""
TESTS = {
    "def test_fixture(prices, capsys, monkeypatch): assert prices == [3]": PASSES,
    "def test_copy(tmp_path): assert os.path.exists(shutil.copy2('cart.py', tmp_path))": PASSES,
    "def test_own_db(tmp_path): sqlite3.connect(tmp_path / 'a').executescript('create table t(x)')": PASSES,
    "def test_asyncio(): assert asyncio.run(asyncio.to_thread(total, [])) == 0": PASSES,
    "def test_threads():\n    b = threading.Barrier(151)\n    for _ in range(150): threading.Thread(target=b.wait).start()\n    b.wait()": PASSES,
    "class TestOld(unittest.TestCase):\n    def test_method(self): self.assertEqual(total([(2, 2)]), 4)": (
        "failed",
        "passed",
    ),
    "@pytest.mark.parametrize('n', [1, 2])\ndef test_cases(n): assert total([(1, n)]) == 1": (
        "passed",
        "failed",
    ),
    "def test_mistaken(): assert total([]) == 1": FAILS,
    "def test_real_db(db): db.execute('delete from orders')": NOT_RUN,
    "def test_real_server(server): server.send(b'x')": NOT_RUN,
    "def test_swallowed():\n    try: open(os.environ['DATABASE'], 'w')\n    except OSError: assert False": NOT_RUN,
    "def test_mode(): os.chmod(os.environ['DATABASE'], 0)": NOT_RUN,
    "def test_hazard(): subprocess.run(['true'])": NOT_RUN,
    "def test_no_fixture(nothing): pass": NOT_RUN,
    "def test_no_function(): assert cart.discount(1)": NOT_RUN,
    "def test_no_parameter(): assert total([], tax=1) == 0": NOT_RUN,
    "def test_skips(): pytest.skip()": NOT_RUN,
}


@pytest.fixture
def outside(shop, tmp_path):
    """The shop's fixtures lead to a real database and server. This returns a count of the rows."""
    path = tmp_path / "orders.db"
    with closing(sqlite3.connect(path)) as db, socket.create_server(("127.0.0.1", 0)) as server:
        db.executescript("create table orders (id); insert into orders values (1)")
        shop.write({"conftest.py": CONFTEST})
        shop.env |= {"DATABASE": str(path), "PORT": str(server.getsockname()[1])}
        mode = path.stat().st_mode
        yield lambda: db.execute("select count(*) from orders").fetchone()[0]
        assert path.stat().st_mode == mode
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_each_kind_of_test_ends_as_it_should(shop, outside):
    run = challenged(
        shop,
        [RIGHT],
        [module(HEAD + "\n".join(TESTS))],
        "-k",
        "counts",
        CLOSELOOP_MAX_ITERATIONS="2",
    )
    expected = {
        code.partition("def ")[2].partition("(")[0]: ending for code, ending in TESTS.items()
    }
    assert (endings(run.report), outside()) == (expected, 1)
    first, second = (flag["message"] for flag in run.report["flags"])
    assert "test_cases passed before" in first and "test_mistaken" in second
    assert "--closeloop-allow=services" in run.output
    assert shop.run("closeloop", "apply", "--tests").status == 0
    assert " failed" not in shop.pytest().output


@pytest.mark.soundness
def test_importing_the_module_is_contained_too(shop, outside):
    code = f"{HEAD}sqlite3.connect(os.environ['DATABASE']).executescript('delete from orders')\ndef test_it(): pass"
    run = challenged(shop, [RIGHT], [module(code)])
    assert (endings(run.report), outside()) == ({"test_it": NOT_RUN}, 1)


@pytest.mark.soundness
def test_services_can_be_allowed(shop, outside):
    reply = module("def test_it(db): db.execute('delete from orders')")
    run = challenged(shop, [RIGHT], [reply], "--closeloop-allow=services")
    assert (endings(run.report), outside()) == ({"test_it": PASSES}, 0)


@pytest.mark.limits
def test_only_a_hang_that_the_patch_brings_is_a_failure(shop):
    code = "from cart import total\ndef test_endless():\n    while True: pass\ndef test_now():\n    while total([(1, 2)]) > 1: pass"
    run = challenged(
        shop, [RIGHT], [module(code)], CLOSELOOP_HANG_SECONDS="1", CLOSELOOP_MAX_ITERATIONS="2"
    )
    assert endings(run.report) == {"test_endless": NOT_RUN, "test_now": ("passed", "failed")}


@pytest.mark.compatibility
def test_django_tests_with_a_database_in_a_package(project):
    project.env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "", "PYTEST_PLUGINS": ""}
    settings = "SECRET_KEY = 'x'\nINSTALLED_APPS = ['django.contrib.auth', 'django.contrib.contenttypes']\nDATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': 'db.sqlite3'}}\n"
    project.write(
        {
            "pyproject.toml": "[tool.pytest.ini_options]\nDJANGO_SETTINGS_MODULE = 'conf'\npythonpath = ['.']\naddopts = '-p no:randomly'\n",
            "conf.py": settings,
            "people.py": "from django.contrib.auth.models import User\ndef size():\n    return User.objects.count() - User.objects.all().count()\n",
            "tests/__init__.py": "",
            "tests/test_people.py": "from people import User, size\ndef add(name): User.objects.create(username=name)\ndef test_one(db):\n    add('a')\n    assert size() == 1\n",
        }
    )
    fix = "people.py::size\n```python\ndef size():\n    return User.objects.count()\n```"
    tests = "from .test_people import add, size\ndef test_two(db):\n    add('a'), add('b')\n    assert size() == 2\ndef test_unmarked(): size()\n"
    run = challenged(project, [fix], [module(tests)])
    assert endings(run.report) == {"test_two": ("failed", "passed"), "test_unmarked": NOT_RUN}


def test_verify_challenges_a_change_when_told_to(project):
    project.write(GREEN).commit().write(
        {"cart.py": CURED.replace(b"cents // 100", b"cents // 100 % 10")}
    )
    git(project, "commit", "-am", "Keep the label short")
    base = ("--base", "HEAD~")
    assert verify(project, "--challenge", *base)["status"] == 4
    large = "from cart import label\ndef test_large(): assert label(123456) == '1234.56'"
    with StandIn([module(large)]) as model:
        env = {
            "CLOSELOOP_BASE_URL": model.url,
            "CLOSELOOP_MODEL": EXAMINER,
            "CLOSELOOP_CHALLENGE": "on",
        }
        assert (verify(project, *base, **env)["verdict"], model.requests) == ("sound", [])
        unasked = verify(project, "--challenge", *base, CLOSELOOP_ASK_BEFORE_RUN="true", **env)
        assert ("nobody can answer" in str(unasked["notes"]), model.requests) == (True, [])
        result = verify(project, "--challenge", *base, **env)
        command = ["closeloop", "verify", "--challenge", "--hook", *base]
        hook = subprocess.run(
            command,
            cwd=project.root,
            env=project.environment(**env),
            input=b"{}",
            capture_output=True,
        )
    assert (result["verdict"], result["status"], result["cost"]["iterations"]) == ("doubtful", 0, 1)
    assert endings(result) == {"test_large": ("passed", "failed")}
    assert "Keep the label short" in model.requests[0].text and "100 % 10" in model.requests[0].text
    message = json.loads(hook.stdout)["systemMessage"]
    assert "label(123456)" in message and "1 request to examiner" in message


def test_permission_error_that_a_test_stages_is_no_sign_of_containment(project):
    code = "def read():\n    try:\n        return open('x').read()\n    except {}:\n        return ''\n"
    project.write(
        {"m.py": code.format("OSError"), "test_m.py": "import m\ndef test_it(): m.read()"}
    )
    project.commit().write({"m.py": code.format("FileNotFoundError")})
    tests = """import m
from unittest import mock
def test_denied():
    with mock.patch("builtins.open", side_effect=PermissionError(13, "Permission denied")):
        assert m.read() == ""
"""
    with StandIn([module(tests)]) as model:
        result = verify(
            project, "--challenge", CLOSELOOP_BASE_URL=model.url, CLOSELOOP_MODEL=EXAMINER
        )
    assert endings(result) == {"test_denied": ("passed", "failed")}
