"""Wraps rich's console, so that text from tests and models is never markup or an escape code."""

import os
import re
import sys
from collections.abc import Mapping
from textwrap import TextWrapper
from typing import TextIO

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

# These are control characters other than tab and line feed, line separators, direction overrides,
# and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_CI_VARIABLES = (
    "CI",
    "BUILD_NUMBER",
    "GITHUB_ACTIONS",
    "GITLAB_CI",
    "TF_BUILD",
    "TEAMCITY_VERSION",
)


def harmless(text: str) -> str:
    """Return the text with control characters and direction overrides spelt out as escapes."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


class Terminal:
    """A Terminal prints harmless text to a file, which need not be a real terminal."""

    def __init__(self, file: TextIO, *, colour: bool, width: int | None = None) -> None:
        self.is_live = file.isatty() and os.environ.get("TERM") != "dumb"
        self.console = Console(
            file=file,
            force_terminal=colour or self.is_live,
            color_system="standard" if colour else None,
            no_color=False,
            width=width,
            markup=False,
            emoji=False,
            highlight=False,
        )

    def text(self, content: str, style: str = "") -> Text:
        """Return styled text that is harmless, and that the console's encoding can print."""
        encoding = self.console.encoding
        return Text(harmless(content).encode(encoding, "backslashreplace").decode(encoding), style)

    def say(self, content: str = "", style: str = "") -> None:
        """Print a line without wrapping it: it may be a command to paste or a line to grep for."""
        self.console.print(self.text(content, style), soft_wrap=True)

    def paragraph(self, content: str, style: str = "", indent: int = 0) -> None:
        """Print indented prose, which is wrapped only on a real terminal."""
        if self.is_live:
            self.console.print(Padding(self.text(content, style), (0, 0, 0, indent), expand=False))
        else:
            self.say("\n".join(" " * indent + line for line in content.split("\n")), style)

    def hanging(self, content: str, style: str = "", indent: int = 0) -> None:
        """Print an entry of a list, wrapped with its later lines indented further."""
        margin = " " * indent
        wrapper = TextWrapper(
            self.console.width,
            margin,
            f"{margin}    ",
            break_long_words=False,
            break_on_hyphens=False,
        )
        self.say(wrapper.fill(content), style)

    def rule(self, title: str, style: str = "bold") -> None:
        """Print a title between equals signs, as pytest heads its sections."""
        self.say(f" {title} ".center(self.console.width, "="), style)

    def ask(self, question: str) -> str | None:
        """Print a question and return the answer, or None at the end of input."""
        self.console.print(self.text(question, "bold blue"), end=" ", soft_wrap=True)
        line = sys.stdin.readline()
        if not line:
            self.say()
        return line.strip() if line else None


def wants_colour(env: Mapping[str, str], file: TextIO) -> bool:
    """Say whether to use colour, by the same variables and in the same order as pytest."""
    if env.get("PY_COLORS") in ("0", "1"):
        return env["PY_COLORS"] == "1"
    if env.get("NO_COLOR") or env.get("FORCE_COLOR"):
        return not env.get("NO_COLOR")
    return file.isatty() and env.get("TERM") != "dumb"


def why_nobody_can_answer(env: Mapping[str, str]) -> str:
    """Return why no question can be asked, such as "CI is set", or else an empty string."""
    if name := next((name for name in _CI_VARIABLES if env.get(name)), ""):
        return f"{name} is set"
    return "" if sys.stdin and sys.stdin.isatty() else "there is no terminal"
