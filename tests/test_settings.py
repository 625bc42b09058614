import re
from pathlib import Path

import pytest

from pytest_closeloop.guard.inspection import RULES
from pytest_closeloop.settings import KEYS, OPTIONAL_RULES, SettingsError, load

CLEAN = '[tool.closeloop]\nmax_iterations = 4\nconfirm = "suite"\nmemory = false\n'
DOCS = Path(__file__).parents[1] / "docs"


def read(folder, text, env=None, flags=None):
    (folder / "pyproject.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load(folder, env or {}, flags)


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("4", '" 4 "').replace("false", '"No"'),
        CLEAN.replace("max_iterations", "Max-Iterations").replace("suite", " Suite"),
        CLEAN.replace("tool.closeloop", "Tool.CloseLoop"),
        CLEAN.replace("4", "4.0"),
    ],
)
def test_untidy_file_means_the_same(tmp_path, typed):
    assert read(tmp_path, typed) == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("max_iteratons = 3", "did you mean max_iterations"),
        ("max_iterations = 0", "max_iterations"),
        ("max_iterations = true", "max_iterations"),
        ("max_tokens = '400.000'", "without separators"),
        ("max_cost_usd = '1,5'", "max_cost_usd"),
        ("max_seconds = nan", "max_seconds"),
        ("base_url = 'localhost:11434'", "must be a URL"),
        ("checks = ['ruff \"x']", "checks"),
        ("disable_rules = ['frozen']", "disable_rules"),
        ("input_price = 1", "together"),
        ("max_tokens = 1\nmax-tokens = 2", "twice"),
        ("max_tokens 1", "cannot be read"),
        ("[tool.pytest-closeloop]\nmodel = 'x'", "the table is"),
    ],
)
def test_wrong_value_names_its_cause(tmp_path, line, named):
    with pytest.raises(SettingsError, match=named):
        read(tmp_path, f"[tool.closeloop]\n{line}\n")


def test_key_pasted_for_its_variable_is_not_printed(tmp_path):
    with pytest.raises(SettingsError) as error:
        read(tmp_path, "[tool.closeloop]\napi_key_env = 'sk-pasted'\n")
    assert "sk-pasted" not in str(error.value)


def test_check_that_cannot_run_is_refused(tmp_path):
    with pytest.raises(SettingsError, match="no-such-linter"):
        read(tmp_path, "[tool.closeloop]\nchecks = 'no-such-linter .'").check_against(tmp_path, {})


def test_flag_beats_environment_beats_file(tmp_path):
    env = {"CLOSELOOP_MAX_ITERATIONS": "5"}
    assert read(tmp_path, CLEAN, env).max_iterations == 5
    settings = read(tmp_path, CLEAN, env, {"max_iterations": "6"})
    assert settings.max_iterations == 6
    assert settings.origins["max_iterations"] == "--closeloop-max-iterations"


def test_docs_list_every_setting_and_rule():
    assert set(KEYS) <= set(re.findall(r"`(\w+)`", (DOCS / "settings.md").read_text()))
    assert tuple(rule.name for rule in RULES) == OPTIONAL_RULES
    assert set(OPTIONAL_RULES) <= set(re.findall(r"`([\w-]+)`", (DOCS / "guard.md").read_text()))


def test_variable_that_holds_the_key_may_have_our_prefix(tmp_path):
    settings = read(
        tmp_path, "[tool.closeloop]\napi_key_env = 'CLOSELOOP_KEY'", {"CLOSELOOP_KEY": "x"}
    )
    assert settings.api_key_env == "CLOSELOOP_KEY"
