"""Runs the user's linter, type checker or build in the scratch copy."""

import posixpath
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence

from ..core.platforms import find_program, search_path, without_root, words_of
from ..core.redact import Redactor
from ..core.text import clip
from ..core.tree import Tree
from ..events import Emit, Working
from ..runs.processes import hang_up, has_ended, log_tail
from ..runs.runner import Runner

# A complaint has a word such as "error" or a code such as E501. A line like "Found 3 errors" only
# sums them up, and ruff quotes the source under each one after a bar.
_ERROR = re.compile(r"(?i:\b(error|warning)\b)|\b[A-Z]{1,4}\d{3,4}\b")
_TOTALS = re.compile(r"(?<![:\d])\d+ (error|warning|problem|issue)")
_QUOTED_SOURCE = re.compile(r"\s*\d*\s[|+-](\s|$)")


class Checks:
    """Checks runs the commands of the setting `checks`. Only a new complaint counts."""

    def __init__(
        self,
        stages: Sequence[Sequence[str]],
        runner: Runner,
        emit: Emit,
        redact: Redactor,
    ) -> None:
        self._stages = stages
        self._scratch = runner.scratch
        self._env = runner.env | {"PATH": search_path(runner.env.get("PATH")), "NO_COLOR": "1"}
        self._supervisor = runner.supervisor
        self._clock = runner.clock
        self._emit = emit
        self._redact = redact
        self._before: dict[tuple[str, str], str | None] = {}  # This caches unpatched outputs.

    def run(self, base: Tree, tree: Tree) -> tuple[str, list[str]]:
        """Return the errors of the first stage that newly fails on `tree`, and the evidence."""
        evidence = []
        for commands in self._stages:
            outputs = self._side_by_side(commands, tree)
            failing = {command: output for command, output in outputs.items() if output is not None}
            before = self._without_patch(list(failing), base)
            errors = [
                f"`{command}` fails:\n{clip(self._redact(output), 2500)}"
                for command, output in failing.items()
                if is_worse(before[command], output, tree.paths)
            ]
            if errors:
                return "\n\n".join(errors), []
            evidence += [
                f"`{c}` {'failed before, and has no new error' if c in failing else 'passes'}"
                for c in commands
            ]
        return "", evidence

    def _without_patch(self, commands: list[str], base: Tree) -> dict[str, str | None]:
        version = base.patch().fingerprint if commands else ""
        if unknown := [command for command in commands if (version, command) not in self._before]:
            outputs = self._side_by_side(unknown, base)
            self._before |= {(version, command): output for command, output in outputs.items()}
        return {command: self._before[version, command] for command in commands}

    def _side_by_side(self, commands: Sequence[str], tree: Tree) -> dict[str, str | None]:
        """Run commands at once, and return each one's output if it fails, or else None."""
        self._scratch.hold(tree)
        self._emit(Working(f"checks: {', '.join(commands)}"))
        root = self._scratch.root
        # The change may have deleted a check's script, or taken its executable bit away.
        outputs: dict[str, str | None] = {
            command: "error: its program is missing or cannot be run"
            for command in commands
            if not shutil.which(self._words(command)[0])
        }
        commands = [command for command in commands if command not in outputs]
        logs = [self._scratch.temp_folder / f"check-{number}" for number in range(len(commands))]
        processes = [
            self._supervisor.start(self._words(command), root, self._env, log)
            for command, log in zip(commands, logs, strict=True)
        ]
        for command, process, log in zip(commands, processes, logs, strict=True):
            hang_up(process)
            while not has_ended(process, min(1, self._clock.remaining())):
                pass
            self._supervisor.end(process)
            output = without_root(log_tail(log, 1_000_000), root).strip()
            outputs[command] = output if process.returncode else None
        self._scratch.restore()
        return outputs

    def _words(self, command: str) -> list[str]:
        """Return a command's words, with the copy's program unless that lies in a virtualenv."""
        program, *words = words_of(command)
        is_copied = not self._scratch.inventory.leaves_out(posixpath.normpath(program))
        root = self._scratch.root if is_copied else self._scratch.origin
        return [find_program(program, self._env["PATH"], root) or str(root / program), *words]


def is_worse(before: str | None, after: str, paths: Iterable[str]) -> bool:
    """Say whether a failing check passed before, or has a complaint that it did not have."""
    if before is None:
        return True
    files = {posixpath.basename(path).rpartition(" ")[2] for path in paths}
    return bool(_complaints(after, files) - _complaints(before, files))


def _complaints(output: str, files: set[str]) -> Counter[str]:
    """Count the lines that name a file or an error. Numbers are dropped, as edits shift them."""
    found: Counter[str] = Counter()
    for line in output.split("\n"):
        names_a_file = not files.isdisjoint(re.findall(r"[^\s/\\:,'\"()\[\]]+\.\w+", line))
        is_an_error = _ERROR.search(line) and not _TOTALS.search(line)
        if (names_a_file or is_an_error) and not _QUOTED_SOURCE.match(line):
            found[re.sub(r"(\b\d+\b|\s)+", " ", line)] += 1
    return found
