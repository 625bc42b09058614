"""Loads and checks the settings, from pyproject.toml, the environment and flags.

Each field of `Settings` has a reader: a function that turns a raw value into the field's type. A
reader raises ValueError with a phrase such as "must be true or false", and `_read` adds the key and
the place where it was set. Start reading at `load`.
"""

import difflib
import math
import re
import shlex
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .core.platforms import find_program, words_of

DEFAULT_MODEL = "gpt-6.2-sol"
OPENAI_URL = "https://api.openai.com/v1"
HAZARDS = ("delete", "process", "network", "eval")
SERVICES = "services"  # With this in `allow`, challenge tests and old commits run uncontained.
# Each of the guard's rules is a module of that name. Listing them imports none.
OPTIONAL_RULES = tuple(
    file.stem.replace("_", "-")
    for file in sorted(Path(__file__).parent.glob("guard/rules/[a-z]*.py"))
)
_RETIRED_RULES = ("hide-missing",)  # `disable_rules` still accepts these names.

Reader = Callable[[Any], Any]
FileReader = Callable[[Path], bytes | None]  # A FileReader returns None for a missing file.


class SettingsError(Exception):
    """A setting is wrong. The message names the key, where it was set and what it takes."""


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("must be some text")
    return value.strip()


def _number(value: Any, wanted: str = "a number, 0 or more") -> float:
    """Read a finite number of 0 or more. `wanted` describes it in the error."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not 0 <= number < math.inf:
        raise ValueError(f"must be {wanted}")
    return number


def _positive(value: Any, wanted: str = "a number above 0") -> float:
    if not (number := _number(value, wanted)):
        raise ValueError(f"must be {wanted}")
    return number


def _whole(value: Any) -> int:
    wanted = "a whole number, 1 or more, without separators"
    # "400.000" may mean 400,000, so it must not be read as 400.
    grouped = isinstance(value, str) and re.search(r"\.\d{3}", value)
    if grouped or not (number := _positive(value, wanted)).is_integer():
        raise ValueError(f"must be {wanted}")
    return int(number)


def _switch(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("must be true or false")
    return word in ("true", "yes", "on", "1")


def _auto_or_switch(value: Any) -> str:
    """Read "auto", "on" or "off". People also write the last two as true and false."""
    try:
        return "on" if _switch(value) else "off"
    except ValueError:
        return str(_one_of("auto", "on", "off")(value))


def _url(value: Any) -> str:
    parts = urlsplit(_text(value))
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be a URL such as http://localhost:11434/v1")
    return _text(value).rstrip("/")


def _variable(value: Any) -> str:
    """Read the name of an environment variable. This catches most keys pasted in its place."""
    if not _text(value).isidentifier():
        raise ValueError("must be the name of an environment variable, not the key itself")
    return _text(value)


def _one_of(*words: str) -> Reader:
    def read(value: Any) -> str:
        word = str(value).strip().lower()
        if word not in words:
            raise ValueError(f"must be one of {', '.join(words)}")
        return word

    return read


def _list_of(item: Reader) -> Reader:
    """Return a reader of a list. A single value counts as a list of one."""
    return lambda value: tuple(map(item, value if isinstance(value, list) else [value]))


def _command(value: Any) -> str:
    if not words_of(_text(value))[0]:
        raise ValueError("must name a program")
    return _text(value)


def _command_or_words(value: Any) -> str:
    """Read a command that is given either as one string or as a list of its words."""
    return _command(shlex.join(map(str, value)) if isinstance(value, list) else value)


def _setting(default: Any, read: Reader) -> Any:
    """Declare a field of `Settings`, with its default and its reader."""
    return field(default=default, metadata={"read": read})


@dataclass(frozen=True)
class Settings:
    """Settings has a field for each key of `[tool.closeloop]`. See docs/settings.md."""

    model: str | None = _setting(None, _text)
    model_command: str | None = _setting(None, _command_or_words)
    base_url: str | None = _setting(None, _url)
    api_key_env: str | None = _setting(None, _variable)
    api: str = _setting("auto", _one_of("auto", "chat", "responses"))
    escalate_to: tuple[str, ...] = _setting((), _list_of(_text))
    brief: str = _setting("auto", _one_of("auto", "full", "short"))
    context_tokens: int = _setting(6000, _whole)
    context_window: int | None = _setting(None, _whole)
    max_reply_tokens: int = _setting(16000, _whole)
    temperature: float = _setting(0.0, _number)
    reasoning_effort: str | None = _setting(None, lambda value: _text(value).lower())
    input_price: float | None = _setting(None, _number)
    output_price: float | None = _setting(None, _number)

    max_iterations: int = _setting(10, _whole)
    max_seconds: float = _setting(900, _positive)
    max_tokens: int = _setting(400_000, _whole)
    max_cost_usd: float = _setting(1.0, _number)
    no_progress_after: int = _setting(3, _whole)
    candidates: int = _setting(1, _whole)
    memory: bool = _setting(True, _switch)
    builtin: str = _setting("auto", _one_of("auto", "first", "off"))
    search_seconds: float = _setting(20, _positive)
    bisect_seconds: float = _setting(60, _number)

    confirm: str = _setting("selection", _one_of("selection", "suite", "affected"))
    checks: tuple[tuple[str, ...], ...] = _setting((), _list_of(_list_of(_command)))
    protect: tuple[str, ...] = _setting((), _list_of(_text))
    editable: tuple[str, ...] = _setting((), _list_of(_text))
    allow: tuple[str, ...] = _setting((), _list_of(_one_of(*HAZARDS, SERVICES)))
    disable_rules: tuple[str, ...] = _setting(
        (), _list_of(_one_of(*OPTIONAL_RULES, *_RETIRED_RULES))
    )
    challenge: str = _setting("auto", _auto_or_switch)
    challenge_model: str | None = _setting(None, _text)
    replay: bool = _setting(True, _switch)
    hang_seconds: float = _setting(8, _positive)
    ask_before_run: bool = _setting(False, _switch)

    include: tuple[str, ...] = _setting((), _list_of(_text))
    exclude: tuple[str, ...] = _setting((), _list_of(_text))
    max_copy_mb: float = _setting(1000, _positive)
    max_memory_mb: int | None = _setting(None, _whole)

    # For each key that was set, this says where: a flag, a variable or "pyproject.toml".
    origins: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    def uses_endpoint(self, env: Mapping[str, str]) -> bool:
        """Say whether a model may be reached over HTTP, as opposed to by `model_command` alone."""
        if self.model_command:
            return bool(self.escalate_to or self.challenge_model)
        return bool(self.model or self.base_url or self.api_key_env or env.get("OPENAI_API_KEY"))

    def uses_model(self, env: Mapping[str, str]) -> bool:
        return bool(self.model_command) or self.uses_endpoint(env)

    def check_against(self, root: Path, env: Mapping[str, str]) -> None:
        """Raise SettingsError if the key's variable or a command's program is missing."""
        if self.api_key_env and not env.get(self.api_key_env) and self.uses_endpoint(env):
            raise SettingsError("api_key_env names a variable that is not set")
        if self.model_command:
            _check_command("model_command", self.model_command, root, env)
        self.check_commands(root, env)

    def check_commands(self, root: Path, env: Mapping[str, str]) -> None:
        """Raise SettingsError if one of the `checks` cannot be run.

        Such a check would fail before the patch too, and so would never count against it.
        """
        for command in (command for stage in self.checks for command in stage):
            _check_command("checks", command, root, env)


def _check_command(key: str, command: str, root: Path, env: Mapping[str, str]) -> None:
    """Raise SettingsError if a command's program is missing, or if it needs a shell."""
    program, *words = words_of(command)
    if not find_program(program, env.get("PATH"), root):
        raise SettingsError(f"{key}: cannot find the program {program!r} of {command!r}")
    if {"&&", "||", "|", ";", ">"} & set(words):
        advice = "list each command" if key == "checks" else "put it into a script"
        raise SettingsError(f"{key}: {command!r} runs without a shell; {advice}")


KEYS = {f.name: f for f in fields(Settings) if "read" in f.metadata}


def _read_file(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


def load(
    root: Path,
    env: Mapping[str, str],
    flags: Mapping[str, Any] | None = None,
    read_file: FileReader = _read_file,
) -> Settings:
    """Return the settings. A flag beats the environment, which beats pyproject.toml.

    `read_file` can supply another version of pyproject.toml than the one on disk.
    """
    given: dict[str, tuple[Any, str]] = {}
    if env.get("OPENAI_BASE_URL", "").strip():
        given["base_url"] = env["OPENAI_BASE_URL"], "OPENAI_BASE_URL"
    given |= _from_file(root, read_file)
    # The variable that holds the API key is no setting, even if its name starts with CLOSELOOP_.
    key_variable = env.get("CLOSELOOP_API_KEY_ENV") or given.get("api_key_env", [""])[0]
    given |= _from_environment({name: env[name] for name in env if name != key_variable})
    for key, value in (flags or {}).items():
        if value is not None:
            given[key] = value, "--closeloop-" + key.replace("_", "-")
    values = {key: _read(key, value, origin) for key, (value, origin) in given.items()}
    if ("input_price" in values) != ("output_price" in values):
        raise SettingsError("set input_price and output_price together")
    return Settings(**values, origins={key: origin for key, (_, origin) in given.items()})


def with_allowed(settings: Settings, flags: Iterable[str], origin: str) -> Settings:
    """Return the settings with the kinds in the flag `origin` added to `allow`.

    The other flags replace their setting instead.
    """
    kinds = [kind.strip() for flag in flags for kind in flag.split(",") if kind.strip()]
    return replace(settings, allow=(*settings.allow, *_read("allow", kinds, origin)))


def _read(key: str, value: Any, origin: str) -> Any:
    """Convert a raw value. The error never quotes `api_key_env`, which may be a pasted key."""
    try:
        return KEYS[key].metadata["read"](value)
    except ValueError as error:
        found = "" if key == "api_key_env" else f"; found {value!r}"
        raise SettingsError(f"{key} (from {origin}): {error}{found}") from None


def _from_environment(env: Mapping[str, str]) -> dict[str, tuple[Any, str]]:
    """Return the raw value and the origin of each key that a CLOSELOOP_ variable sets."""
    given = {}
    for name, value in env.items():
        if name.startswith("CLOSELOOP_") and value.strip():
            key = _resolve_key(name.removeprefix("CLOSELOOP_"), f"the variable {name}")
            if isinstance(KEYS[key].default, tuple):
                raise SettingsError(f"{name}: {key} is a list; set it in pyproject.toml")
            given[key] = value, name
    return given


def _from_file(root: Path, read_file: FileReader) -> dict[str, tuple[Any, str]]:
    """Return the raw values and origins from the nearest pyproject.toml at or above the root."""
    for path in (folder / "pyproject.toml" for folder in (root, *root.parents)):
        try:
            if (data := read_file(path)) is not None:
                return _from_document(
                    tomllib.loads(re.sub(r"\r\n?", "\n", data.decode("utf-8-sig")))
                )
        except (OSError, ValueError) as error:
            raise SettingsError(f"{path} cannot be read as UTF-8 TOML: {error}") from None
    return {}


def _from_document(document: dict[str, Any]) -> dict[str, tuple[Any, str]]:
    given = {}
    for name, value in _find_our_table(document).items():
        key = _resolve_key(name, "[tool.closeloop]")
        if key in given:
            raise SettingsError(f"[tool.closeloop] sets {key} twice")
        given[key] = value, "pyproject.toml"
    return given


def _find_our_table(document: dict[str, Any]) -> dict[str, Any]:
    """Return the `[tool.closeloop]` table.

    A near miss, such as `[tool.pytest-closeloop]`, is an error: ignoring it would silently lift the
    user's caps.
    """
    table: dict[str, Any] = {}
    tables = [(name, "", value) for name, value in document.items()] + [
        (name, outer, value)
        for outer, tools in document.items()
        if _normalise(outer) in ("tool", "tools") and isinstance(tools, dict)
        for name, value in tools.items()
    ]
    for name, outer, value in tables:
        if (_normalise(outer), _normalise(name)) == ("tool", "closeloop") and isinstance(
            value, dict
        ):
            table |= value
        elif _nearest(_normalise(name).removeprefix("pytest_"), ["closeloop"], 0.85):
            found = f"{outer}.{name}".lstrip(".")
            raise SettingsError(f"pyproject.toml has {found}; the table is [tool.closeloop]")
    return table


def _resolve_key(name: str, where: str) -> str:
    """Return the key that a name spells, or raise SettingsError with a suggestion."""
    key = _normalise(name)
    if key in KEYS:
        return key
    nearest = _nearest(key, KEYS, 0.6)
    advice = f"did you mean {nearest}?" if nearest else f"the keys are {', '.join(KEYS)}"
    raise SettingsError(f"unknown setting {name!r} in {where}; {advice}")


def _normalise(name: str) -> str:
    return re.sub(r"[-\s]+", "_", name.strip().lower())


def _nearest(word: str, words: Iterable[str], cutoff: float) -> str:
    """Return the most similar of `words`, or an empty string if none reaches `cutoff`."""
    return next(iter(difflib.get_close_matches(word, list(words), 1, cutoff)), "")
