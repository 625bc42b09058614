import pytest

from pytest_closeloop.redact import PLACEHOLDER, Redactor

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
    hidden = Redactor([("SHOP_TOKEN", VALUE)])(text)
    assert secret not in hidden
    assert PLACEHOLDER.search(hidden)


def test_ordinary_text_stays():
    redact = Redactor([("PWD", "/home/shop"), ("KEYBOARD", "dvorak"), ("MAX_TOKENS", "400")])
    text = "/home/shop dvorak 400 task-runner https://example.org:8080/a@b f'x://{u}:{p}@h'"
    assert redact(text) == text


def test_only_a_secret_that_the_file_holds_is_restored():
    redact = Redactor([("SHOP_TOKEN", VALUE)])
    shown = redact(f"key = {VALUE!r}")
    assert redact.restore(shown, f"# {VALUE}") == f"key = {VALUE!r}"
    assert redact.restore(shown, "key = None") == shown
