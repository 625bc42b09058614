"""Secrets are neither sent nor saved, and ordinary text is not mistaken for them."""

import random
import string
from dataclasses import replace as replace_fields

import pytest

from pytest_closeloop.core.redact import PLACEHOLDER, Redactor
from pytest_closeloop.core.sensitive import in_env_file, in_output, in_variables
from pytest_closeloop.records import Failure, Frame
from pytest_closeloop.sessions.result import empty_result
from support.harness import replace
from support.shop import CART, GIVE_UP, wrong

VALUE = "made-up-0123456789-value"


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        (f"got {VALUE} back", VALUE),
        ("assert 'made-up-0123...6789-value' == 'x'", "made-up-0123"),
        ("assert 'made-up-0123...6789-value' == 'x'", "6789-value"),
        ("postgres://app:hunter2@db/shop", "hunter2"),
        ("key = 'ghp_" + "madeUp" * 6 + "'", "madeUp"),
        ("AKIA" + "MADEUP01" * 2, "MADEUP"),
        ("Authorization: Bearer " + "madeUp" * 5, "madeUp"),
        ("-----BEGIN PRIVATE KEY-----\nmadeUp\n-----END PRIVATE KEY-----", "madeUp"),
    ],
)
def test_secret_is_hidden(text, secret):
    hidden = Redactor(in_variables([("SHOP_TOKEN", VALUE)]))(text)
    assert secret not in hidden
    assert PLACEHOLDER.search(hidden)


def test_ordinary_text_stays():
    redact = Redactor(
        in_variables([("PWD", "/home/shop"), ("KEYBOARD", "dvorak"), ("MAX_TOKENS", "400")])
    )
    text = "/home/shop dvorak 400 task-runner https://example.org:8080/a@b f'x://{u}:{p}@h'"
    assert redact(text) == text


def test_only_a_secret_that_the_file_holds_is_restored():
    redact = Redactor(in_variables([("SHOP_TOKEN", VALUE)]))
    shown = redact(f"key = {VALUE!r}")
    assert redact.restore(shown, f"# {VALUE}") == f"key = {VALUE!r}"
    assert redact.restore(shown, "key = None") == shown


def test_secret_is_hidden_in_the_keys_and_values_of_a_mapping():
    redact = Redactor(in_variables([("SHOP_TOKEN", VALUE)]))
    frame = Frame("cart.py", 1, "total", values={"id": repr(VALUE), "count": "3"})
    failure = Failure("t", "call", "KeyError", "", (frame,), parameters={VALUE: "1"})
    hidden = redact.record(failure)
    assert hidden.frames[0].values == {"id": f"'{redact(VALUE)}'", "count": "3"}
    assert hidden.parameters == {redact(VALUE): "1"}
    assert VALUE not in repr(hidden)


def test_each_saved_patch_still_finds_its_command():
    paths = {kind: f".closeloop/sessions/1/{kind}.patch" for kind in ("patch", "draft", "advice")}
    commands = {path: f"git apply {path}" for path in paths.values()}
    result = replace_fields(empty_result("fixed", "success"), **paths, git_apply=commands)
    hidden = Redactor(in_variables([("DB_PASSWORD", "sessions")])).record(result)
    assert hidden.patch == paths["patch"]
    for path in (hidden.patch, hidden.draft, hidden.advice):
        assert hidden.git_apply[path] == f"git apply {path}"


def noise(size, seed=0):
    return "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=size))


KEY = noise(40)
PEM = "\n".join(
    [
        "-----BEGIN RSA " + "PRIVATE KEY-----",
        *(noise(64, line) for line in range(1, 40)),
        "-----END RSA " + "PRIVATE KEY-----",
    ]
)
JWT = f"eyJ{noise(30, 50)}.eyJ{noise(300, 51)}.{noise(43, 52)}"


def leaked(secret, text):
    return [secret[n : n + 10] for n in range(len(secret) - 9) if secret[n : n + 10] in text]


@pytest.mark.parametrize("secret", [KEY, PEM[32:-30], JWT], ids=["key", "pem", "jwt"])
def test_no_cut_lets_a_piece_through(secret):
    redact, chance = Redactor(in_variables([("TOKEN", KEY)])), random.Random(0)
    redact(f"{PEM} {JWT}")
    for _ in range(200):
        start, end = sorted(chance.sample(range(len(secret)), 2))
        for text in (f"a{secret[:start]}...{secret[end:]}", f"...{secret[start:end]!r}"):
            assert not leaked(secret, redact(text))


@pytest.mark.parametrize(
    "text",
    [
        "A={}",
        "export A = '{}'  # mine",
        'B=1\r\nA="{}"\r\n',
        "A={} # mine\nB=2",
        'A="first line\n{}"',
        "A: {}",
        "URL=redis://:{}@localhost/0",
    ],
)
def test_env_file_as_people_write_it(text):
    assert not leaked(KEY, Redactor(in_env_file(text.format(KEY)))(f"[{KEY}]"))


@pytest.mark.parametrize(
    "printed",
    ["Login(password='{}')", "{{'X-Api-Key': b'{}'}}", "[('token', '{}')]", "/a?token={}&b"],
)
def test_value_under_a_secret_name(printed):
    assert not leaked(KEY, Redactor(in_output(printed.format(KEY)))(KEY))


def test_weak_secret_is_hidden_only_where_it_is_no_part_of_the_code():
    env = "DB_PASSWORD=password\nSECRET=hunter2\nMODE=production\nAPP=shop.settings\n"
    env += f"URL=postgres://app:{KEY}@localhost/inventory_db"
    code = "import shop.settings\ndef check(password, inventory_db): return 'production'"
    redact = Redactor(in_env_file(env), code.__contains__)
    assert redact(f"{code} my_hunter2") == f"{code} my_hunter2"
    assert "hunter2" not in redact("logging in with hunter2")
    assert "password" not in redact("postgres://app:password@db")


LEAKY_TESTS = """\
import os, pathlib, pytest
from types import SimpleNamespace
from unittest import mock
from urllib.parse import urlsplit
from cart import total

def read(name): return pathlib.Path(os.environ["VAULT"], name).read_text()

@pytest.mark.parametrize("account", [pathlib.Path("config/.env").read_text()[5:]])
def test_counts(account, monkeypatch):
    print(read("pem"))
    with mock.patch.dict(os.environ, SHOP_KEY=read("patched")):
        print(os.environ["SHOP_KEY"])
    monkeypatch.setenv("API_TOKEN", read("set"))
    header = "token " + os.environ["API_TOKEN"]
    parts = urlsplit(os.environ["DATABASE_URL"])
    split = parts.password
    settings = SimpleNamespace(a="a" * 50, password=read("field"), z="z" * 70)
    assert total([(250, 3)]) == 750 and read("jwt") and settings or read("jwt") == ""
"""


def test_secrets_of_a_running_test_are_neither_sent_nor_saved(project, tmp_path):
    secrets = {name: noise(43, name) for name in ("patched", "set", "field", "url", "dotenv")}
    for name, value in (secrets | {"pem": PEM, "jwt": JWT}).items():
        (tmp_path / name).write_text(value)
    project.write(
        {"cart.py": CART, "test_cart.py": LEAKY_TESTS, "config/.env": f"NOTE={secrets['dotenv']}"}
    )
    url = f"postgresql://app:{secrets['url']}@db/shop"
    run = project.loop([wrong(1), GIVE_UP], VAULT=str(tmp_path), DATABASE_URL=url)
    saved = [path.read_text() for path in project.root.glob(".closeloop/**/*") if path.is_file()]
    everything = "\n".join([run.requests[1].text, *saved])
    assert (
        "price + 2 * count"
        in project.read(f".closeloop/sessions/{run.report['id']}/ledger.json").decode()
    )
    found = {
        name: leaked(value, everything)
        for name, value in (secrets | {"pem": PEM, "jwt": JWT}).items()
    }
    assert not any(found.values()), found


def test_weak_password_garbles_no_name_id_or_diff(project):
    source = "def check_password(password):\n    return len(password) > 80\n"
    test = "import auth\ndef test_password(): assert auth.check_password('x' * 9)\n"
    project.write({"auth.py": source, "test_auth.py": test})
    run = project.loop(
        [replace("auth.py", "> 80", "> 8")], DB_PASSWORD="password", SECRET="success"
    )
    assert (run.report["fixed"], run.ending[1]) == (["test_auth.py::test_password"], "success")
    assert "def check_password(password):" in run.requests[0].text
    assert "+    return len(password) > 8" in run.report["fixes"][0]["diff"]
